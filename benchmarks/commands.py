"""Time the commands that have no peer, beside themselves or beside Python's start."""

import time
from collections.abc import Iterator

from benchmarks import inputs
from benchmarks.harness import BASELINE, OBSERVER, Plan, Row, Timing


def large_store(plan: Plan) -> Iterator[Row]:
    log, timings = plan.home.path / "audit" / "audit.log", []
    log.parent.mkdir()
    plan.home.configure(f'sources = ["claude", "auditd"]\naudit_log = "{log}"')
    for count in (1000, stored := int(1_000_000 * plan.scale)):
        plan.home.forget()
        with log.open("w") as file:
            # Both stores have the same 20 events in the window, and the rest before it.
            file.writelines(
                inputs.audit_events(plan.seed, count - 20, 80, 1, until=time.time() - 1000)
            )
            file.writelines(inputs.audit_events(plan.seed, 20, 0.001, 1))
        plan.home.once([OBSERVER, "report", "--window", "85d"])
        timings.append(plan.observer("report --all --window 15m"))
    yield Row(
        f"`report --window 15m`, {stored:,} events stored",
        "with 1,000",
        timings[1],
        timings[0],
    )


def ninety_days(plan: Plan) -> Iterator[Row]:
    home = plan.home
    inputs.history(home.claude, plan.seed, int(450 * plan.scale), 89, 20, debug=True)
    home.once([OBSERVER, "init", "--apply", "--yes"])
    home.once([OBSERVER, "propose", "--window", "90d", "--output", "stage2.json"])
    home.once([OBSERVER, "propose", "--window", "90d", "--apply", "--force", "--yes"])
    baseline = plan.peer(BASELINE)
    for command in ("hosts", "propose", "replay stage2.json", "doctor"):
        ours = plan.observer(f"{command} --window 90d")
        yield Row(f"`{command.split()[0]}` on 90 days", "Python's start", ours, baseline)


def wrapper(plan: Plan) -> Iterator[Row]:
    def settle() -> None:
        time.sleep(0.5)

    alone = plan.home.time(["true"], plan.runs * 3)
    wrapped = plan.home.time([OBSERVER, "run", "--", "true"], plan.runs * 3, settle)
    baseline = plan.home.time(BASELINE, plan.runs * 3, settle)
    delay = Timing(wrapped.seconds - alone.seconds, wrapped.megabytes)
    yield Row("Delay that `run` adds", "Python's start", delay, baseline)
