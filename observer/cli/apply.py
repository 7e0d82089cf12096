"""`observer propose --apply` and `--output`."""

import sys

from observer.allowlist import rollout
from observer.allowlist.advice import Advice
from observer.changes import applying
from observer.cli.consent import confirm, report_written, show_diff
from observer.cli.options import Options
from observer.terminal import bullets, heading, show, tell, warn, wrap


def write(advice: Advice, options: Options) -> None:
    plan = rollout.plan(advice, options["output"], options["scope"], options["force"])
    name, stream = plan.draft.file.name, sys.stderr if options["as_json"] else sys.stdout

    def ask(question: str, diff: list[str]) -> None:
        show_diff(["", *diff], stream)
        if plan.blocked:
            show([*heading("These review hosts will be blocked"), *bullets(plan.blocked)], stream)
        confirm(question, options["yes"])

    for caution in plan.cautions:
        warn(caution)
    if not plan.draft.changes:
        tell(wrap(f"{name} already has this."))
    elif plan.inert:
        applying.export(plan.draft)
        tell(wrap(f"Wrote {name}."))
    else:
        report_written(name, applying.apply(plan.draft, "propose", ask))
