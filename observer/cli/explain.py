"""`observer explain`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from collectors.endpoints import endpoint, normalise, split_endpoint
from observer import config, errors, locations, window
from observer.agents.interface import Agent, Policy
from observer.cli.options import (
    agent_of,
    agent_option,
    agents_request,
    answer,
    json_option,
    show_json,
)
from observer.explain import explanation
from observer.explain.explanation import Explanation
from observer.grants import domains
from observer.ingest.request import Request
from observer.terminal import heading, paint, show, warn, wrap

COLOURS = {"allow": "green", "ask": "yellow", "deny": "red"}
PLACES = {True: "outside the sandbox", False: "in the sandbox"}
HISTORY = "30d"


@click.command()
@click.argument("what", type=click.Choice(["host", "read", "write", "command"]))
@click.argument("subject")
@agent_option
@json_option
def explain(what: str, subject: str, as_json: bool, **options: Any) -> int:
    """Say what happens to a host, a read, a write or a command here, and which rule decides.

    \b
    Examples:
      observer explain host github.com:22
      observer explain write ~/.cache/uv
      observer explain command 'git diff && git push'
    """
    agent = agent_of(options)
    policy = agent.policy_in(Path.cwd())
    for file in policy.files:
        if file.unreadable:
            raise errors.Refusal(f"{file.path} cannot be read: {file.unreadable}")
        if file.dropped:
            warn(f"{file.name} is invalid, so {agent.words.invalid}: see `observer doctor`")
    found = _explain(agent, policy, what, subject)
    recent = window.last(HISTORY)
    request = Request(config.load(), recent, need="denials")
    if what == "host":
        # Only the client's proxy sees hosts.
        request = agents_request(agent, recent, need="tally")
    result = answer(request, lambda snapshot: found.as_json(subject, snapshot.of(agent.name)))
    if as_json:
        show_json(result)
    else:
        show(_as_text(result))
    return errors.OK


def _explain(agent: Agent, policy: Policy, what: str, subject: str) -> Explanation:
    if what == "command":
        return explanation.command(policy, subject)
    if what == "host":
        return explanation.host(agent, policy, _target(subject))
    return explanation.path(policy, subject, writing=what == "write")


def _target(subject: str) -> str:
    try:
        if "://" in subject:
            url = urlsplit(subject)
            subject = endpoint(
                url.hostname or "", url.port or (80 if url.scheme == "http" else None)
            )
    except ValueError as error:
        raise click.UsageError(f"{subject!r} is not a URL: {error}") from error
    target = endpoint(subject, None) if domains.address(subject) else normalise(subject)
    if not domains.is_host(split_endpoint(target)[0]):
        raise click.UsageError(f"{subject!r} is not HOST or HOST:PORT")
    return target


def _as_text(result: dict[str, Any]) -> Iterator[str]:
    verdict, details = result["verdict"].upper(), result["details"]
    where = PLACES.get(result["leaves_sandbox"])
    if where and result["verdict"] != "deny":
        verdict += f", {where}"
    for line in wrap(f"{verdict}: {result['subject']}"):
        yield paint(line, COLOURS[result["verdict"]], bold=True)
    yield from _reason(result, "  ")
    if where:
        *parts, place = details
        yield f"  It would run {where}:"
        yield from _reason(place, "    ")
        # The ruling on a command's only part has just been given.
        details = parts if len(parts) > 1 else []
    for detail in details:
        yield ""
        yield from wrap(f"{detail['about']}: {detail['verdict']}", "  ")
        yield from _reason(detail, "    ")
    yield from _history(result)


def _history(result: dict[str, Any]) -> Iterator[str]:
    observed = dict(result["observed"])
    yield from heading(f"Observed in the last {HISTORY}")
    if reason := observed.pop("incomplete"):
        yield from wrap(reason, "  UNOBSERVABLE: ", "    ")
    for name, value in observed.items():
        if value is not None or name in ("reached", "denied"):
            yield from wrap("unknown" if value is None else value, f"  {name}: ", "    ")
    if observed.get("sandboxed" if result["leaves_sandbox"] else "unsandboxed"):
        note = "Runs that went the other way had other settings, or asked to leave the sandbox."
        yield from wrap(note, "  ")


def _reason(ruling: dict[str, Any], indent: str) -> Iterator[str]:
    yield from wrap(f"{ruling['why'][0].upper()}{ruling['why'][1:]}.", indent)
    if rule := ruling["rule"]:
        place = f"{locations.abbreviate(rule['file'])}:{rule['line']}"
        value = json.dumps(rule["value"], ensure_ascii=False)
        yield from wrap(f"{rule['key']}: {value} ({place})", indent)
