"""`observer demo`."""

from pathlib import Path

import click

from observer import demo as capture
from observer.allowlist.advice import advise
from observer.cli import page, propose
from observer.cli.report import html_option
from observer.events.reading import Filters
from observer.ingest.snapshot import take
from observer.report.as_text import as_text, step_lines
from observer.report.build import build
from observer.report.steps import Step
from observer.report.view import View
from observer.terminal import paint, show

EXAMPLE = "This is an example, from scripted work in the real client."
OWN_WORK = Step("Try it on your own history:", ["observer", "report", "--window", "7d"])


@click.command()
@html_option
def demo(html: Path | None) -> None:
    """Show a report and a proposal from a bundled capture. Nothing of yours is read or stored.

    \b
    Example:
      observer demo --html demo.html
    """
    policies = capture.policies()
    with take(capture.request()) as snapshot:
        report, advice = build(snapshot, Filters(), policies), advise(snapshot, policies)
    view = View(report, snapshot.request)
    # The usual next step would be about the capture.
    view.step = None
    show([EXAMPLE, "", paint("$ observer report", "cyan"), *as_text(view)])
    show(["", paint("$ observer propose", "cyan"), *propose.as_text(advice, hint=False)])
    show(["", *step_lines(OWN_WORK)])
    if html:
        view.step = OWN_WORK
        page.write(html, view, advice, is_example=True)
