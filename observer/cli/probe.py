"""`observer probe`."""

from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from observer import config, errors, window
from observer.agents import registry
from observer.cli.consent import require_unconfined
from observer.cli.options import agents_request, answer, json_option, show_json
from observer.probe import inside, outside
from observer.probe.checks import Check
from observer.terminal import paint, show, wrap

COLOURS = {"pass": "green", "fail": "red", "open": "yellow"}


@click.command()
@click.option("--verify", is_flag=True, help="Confirm the latest probe, from your own terminal.")
@json_option
def probe(verify: bool, as_json: bool) -> int:
    """Try Claude Code's sandbox. Have the agent run this, then run it yourself with --verify.

    Exits 1 when a check fails. --verify exits 2 when no probe ran in the last day.

    \b
    Example:
      observer probe --verify
    """
    agent = registry.get()
    policy = agent.policy_in(Path.cwd())
    if verify:
        require_unconfined()
        settings = config.load()
        checks = answer(agents_request(agent, window.last("1d")), outside.recorded)
        checks += [*outside.on_disk(policy), *outside.canaries(settings)]
    else:
        checks = list(inside.probe(policy))
    passed = all(check.result != "fail" for check in checks)
    if as_json:
        show_json({"passed": passed, "checks": msgspec.to_builtins(checks)})
    else:
        show(_as_text(checks, passed, verify))
    return errors.OK if passed else errors.FAILED


def _as_text(checks: list[Check], passed: bool, verified: bool) -> Iterator[str]:
    yield paint("PASS" if passed else "FAIL", "green" if passed else "red", bold=True)
    for check in checks:
        for line in wrap(f"{check.name}: {check.detail}", f"  {check.result}  "):
            yield paint(line, COLOURS[check.result])
    if not verified:
        yield "Now run `observer probe --verify` in your own terminal."
