"""`observer demo`."""

from pathlib import Path

import click

from observer import demo as capture
from observer.allowlist.advice import advise
from observer.cli import page, propose
from observer.cli.report import html_option
from observer.events.reading import Filters
from observer.ingest.snapshot import take
from observer.report.as_text import as_text
from observer.report.build import build
from observer.terminal import paint, show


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
    show(
        [
            "This is an example, from scripted work in the real client.",
            "",
            paint("$ observer report", "cyan"),
        ]
    )
    show(as_text(report))
    show(["", paint("$ observer propose", "cyan"), *propose.as_text(advice, hint=False)])
    show(["", "For your own work, start with `observer report --window 7d` or `observer init`."])
    if html:
        page.write(html, report, advice)
