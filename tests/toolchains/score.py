"""Judge trials, and write them out as a table or as cases."""

from collections import Counter

from tests.toolchains import machine

# (blocked, the most that observer said): the verdict.
VERDICTS = {
    (True, "denial"): "found",
    (True, "suspect"): "suspected",
    (True, "nothing"): "missed",
    (False, "denial"): "false alarm",
    (False, "suspect"): "false suspect",
    (False, "nothing"): "quiet",
}
KINDS = ["file-read", "file-write", "network", "socket", "env", "other"]


def verdict(trial):
    if trial.events:
        return VERDICTS[trial.blocked, "denial"]
    return VERDICTS[trial.blocked, "suspect" if trial.suspects else "nothing"]


def has_right_kind(trial):
    """A blocked command may be found by luck, through a denial that did not stop it."""
    return trial.blocked and any(event["kind"] in kinds(trial.case) for event in trial.events)


def kinds(case):
    if case.denial is None or case.denial[0] == "other":
        return KINDS
    return [case.denial[0]]


def ratios(trials):
    """Each measure as (part, whole), in commands."""
    tally = Counter(map(verdict, trials))
    found, noticed = tally["found"], tally["found"] + tally["suspected"]
    blocked = noticed + tally["missed"]
    wrong = tally["false alarm"] + tally["false suspect"]
    return {
        "recall": (found, blocked),
        "recall with the right kind": (sum(map(has_right_kind, trials)), blocked),
        "precision": (found, found + tally["false alarm"]),
        "recall with suspects": (noticed, blocked),
        "precision with suspects": (noticed, noticed + wrong),
    }


def table(trials):
    lines = [f"{'command':<24}{'outside':<10}{'inside':<10}{'verdict':<15}observer said"]
    for trial in trials:
        said = [f"{event['kind']} {event['target']}" for event in trial.events]
        said += [suspect["why"] for suspect in trial.suspects]
        ends = f"{outcome(trial.outside):<10}{outcome(trial.inside):<10}"
        first = said[0] if said else ""
        more = f" (+{len(said) - 1})" if len(said) > 1 else ""
        lines.append(f"{trial.case.name:<24}{ends}{verdict(trial):<15}{first}{more}".rstrip())
    lines.append("")
    for name, (part, whole) in ratios(trials).items():
        share = f" ({part / whole:.0%})" if whole else ""
        lines.append(f"{name}: {part} of {whole}{share}")
    return "\n".join(lines)


def outcome(result):
    if result.worked:
        return "works"
    return f"exit {result.exit}" if result.exit else "no effect"


def as_case(trial):
    """One line of a dump: what the sandboxed command printed, and what should be said of it."""
    truth, expect = "no denial", {"kinds": []}
    if trial.blocked:
        kind, target = trial.case.denial or (None, None)
        truth = {"kind": kind, "target": target}
        expect = {"kinds": kinds(trial.case)}
    return {
        "id": trial.case.name,
        "kind": "output",
        "input": {
            "platform": "linux",
            "policy": "stage1",
            "file_policy": trial.inside.policy,
            "allow_write": machine.SETTINGS["sandbox"]["filesystem"]["allowWrite"],
            "command": trial.case.typed,
            "exit": trial.inside.exit,
            "output": trial.inside.output,
        },
        "outside": {"exit": trial.outside.exit, "worked": trial.outside.worked},
        "truth": truth,
        "fix_that_worked": None,
        "labelled_by": "model",
        "expect": expect,
    }
