"""From the report's denials and the user's targets to the fixes. One bad target stops them all."""

import os
from collections.abc import Iterator, Sequence

from collectors.endpoints import split_endpoint
from collectors.paths import has_glob, is_under
from observer.diagnosis import connections, writes
from observer.diagnosis.case import Fix, Remedy, here
from observer.errors import FAILED, Refusal
from observer.grants import domains, places
from observer.grants.types import Socket
from observer.report.build import Denial

UNNAMED = Remedy("Its remedy opens nothing, and needs no target: run `observer fix`.")


def offered(denials: Sequence[Denial]) -> list[Fix]:
    fixes = (denial.remedy.fix for denial in denials)
    return _distinct([fix for fix in fixes if fix])


def choose(denials: Sequence[Denial], targets: Sequence[str]) -> list[Fix]:
    """With no target, only those that open nothing of the user's."""
    if not targets:
        return [fix for fix in offered(denials) if not fix.target]
    return _distinct([fix for target in targets for fix in _for_target(denials, target)])


def _distinct(fixes: list[Fix]) -> list[Fix]:
    return list({(fix.grant, fix.directory, fix.sets_up): fix for fix in fixes}.values())


def _for_target(denials: Sequence[Denial], target: str) -> list[Fix]:
    is_host = not target.startswith(("/", "~", ".")) and ("/" not in target or "://" in target)
    remedies = list((_for_host if is_host else _for_path)(denials, target))
    if not remedies:
        raise _refusal(
            target,
            "The report shows no such denial. Name a host or a path that `observer report` shows,"
            " or a directory above it; --window looks further back.",
        )
    # One project's deny list holds, though another project would let the host in.
    if alarm := next((remedy for remedy in remedies if remedy.alarm), None):
        raise _refusal(target, alarm.text)
    fixes = [remedy.fix for remedy in remedies if remedy.fix]
    if not fixes and not any(remedy.done for remedy in remedies):
        raise _refusal(target, remedies[0].text)
    return fixes


def _refusal(target: str, why: str) -> Refusal:
    return Refusal(f"nothing was changed. {target or repr(target)}: {why}", FAILED)


def _for_host(denials: Sequence[Denial], target: str) -> Iterator[Remedy]:
    """A host with no port stands for each port that it was refused on."""
    host, port = split_endpoint(target.lower())
    if not domains.is_host(host):
        raise _refusal(target, "This is not one plain host. For a path, start with /, ~/ or ./")
    for denial in denials:
        theirs, their_port = split_endpoint(denial.case.target)
        if denial.case.event.kind == "network" and theirs == host and port in (None, their_port):
            fix = denial.remedy.fix
            yield UNNAMED if fix and not fix.target else denial.remedy


def _for_path(denials: Sequence[Denial], target: str) -> Iterator[Remedy]:
    # Where `..` leads depends on links, and settings would take a glob for a pattern.
    if ".." in target.split("/") or has_glob(target) or not target.isprintable():
        raise _refusal(target, "Name one place plainly, with no `..` and no glob.")
    path = places.portable("/" + os.path.abspath(os.path.expanduser(target)).lstrip("/"))
    for denial in denials:
        shown = places.portable(denial.case.target)
        is_path = denial.case.event.kind != "network" and shown.startswith(("/", "~/"))
        # A shorter window's report can name a path that this one has folded into a directory.
        is_folded = denial.case.target != denial.case.event.target and is_under(path, shown)
        if is_path and (is_under(shown, path) or is_folded):
            yield _at(denial, path)


def _at(denial: Denial, path: str) -> Remedy:
    """The denial's remedy, for a path at or above its target."""
    case, fix = denial.case, denial.remedy.fix
    if denial.remedy.done and case.event.kind == "file-write":
        is_open = case.policy.judge_path(here(path), True).verdict == "allow"
        return denial.remedy if is_open else writes.grant(case, path, "")
    if not fix or fix.target == path:
        return denial.remedy
    if isinstance(fix.grant, Socket):
        return connections.grant(case, here(path))
    if case.event.kind != "file-write":
        return UNNAMED
    if fix.directory and not fix.grant and is_under(path, fix.directory):
        return denial.remedy
    if path == places.portable(case.target).rstrip("/") and case.on_disk(path) != "file":
        # A grant of a file that is not there would do nothing.
        path = writes.stable_directory(case, path) or os.path.dirname(path)
    return writes.grant(case, path, "")
