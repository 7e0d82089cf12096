"""`observer propose --apply` and `--output`."""

import sys
from collections.abc import Iterator
from pathlib import Path

from collectors.endpoints import split_endpoint
from observer import errors
from observer.allowlist import safeguards, stages
from observer.allowlist.advice import Advice
from observer.cli.consent import confirm, report_written, require_unconfined, show_diff
from observer.cli.options import Options
from observer.errors import Refusal
from observer.policy import editing, files, history
from observer.policy.editing import Draft
from observer.policy.files import SettingsFile
from observer.policy.model import Policy
from observer.terminal import bullets, heading, show, wrap


def write(advice: Advice, options: Options) -> None:
    user = editing.require_valid(files.load(advice.user.path, "user"))
    if user.raw != advice.user.raw:
        raise Refusal(f"{user.path} changed meanwhile. Nothing was written.", errors.FAILED)
    output: Path = (options["output"] or user.path).absolute()
    to_user = output.resolve() == user.path.resolve()
    draft = advice.draft if to_user else _elsewhere(advice, output)
    refusals = [*safeguards.leaks(Policy([*advice.policy.files, draft.file]), draft)]
    refusals += safeguards.overrides(advice.policy) if to_user else ()
    if refusals:
        raise Refusal(f"nothing was written: {'; '.join(dict.fromkeys(refusals))}", errors.FAILED)
    if to_user and advice.proposal.obstacles and not options["force"]:
        raise Refusal("the proposal is not ready; --force applies it all the same", errors.FAILED)
    if not draft.changes:
        show(wrap(f"{draft.file.name} already has this."), sys.stderr)
        return
    # A new file that the client does not read by itself changes no setting.
    if to_user or draft.file.exists or files.scope_of(output) != "user":
        require_unconfined()
        show_diff(["", *editing.diff(draft.file, draft.data)], to_stderr=options["as_json"])
        show(_blocked(advice, draft), sys.stderr if options["as_json"] else None)
        confirm(f"Write {draft.file.name}?", options["yes"])
        report_written(draft.file.name, history.apply(draft, "propose"))
    else:
        editing.replace(draft.file, editing.render(draft.data, None))
        show(wrap(f"Wrote {draft.file.name}."), sys.stderr)


def _elsewhere(advice: Advice, output: Path) -> Draft:
    """A new file gets the user's whole sandbox block, and one that exists only the two lists."""
    file = editing.require_valid(files.load(output, "flag"))
    network = advice.settings["sandbox"]["network"]
    draft = stages.stage_two(file, network.get("allowedDomains", ()))
    for entry in network.get("deniedDomains", ()):
        draft.add("sandbox.network.deniedDomains", entry)
    if not file.exists:
        draft.data = advice.settings
    return draft


def _blocked(advice: Advice, draft: Draft) -> Iterator[str]:
    after = advice.policy.replacing(
        SettingsFile("user", advice.user.path, advice.user.base, b"", draft.data)
    )
    blocked = [
        item.entry
        for item in advice.proposal.of("review")
        if after.judge_host(*split_endpoint(item.entry.replace("*", "any"))).verdict == "deny"
    ]
    if blocked:
        yield from heading("These review hosts will be blocked")
        yield from bullets(blocked)
