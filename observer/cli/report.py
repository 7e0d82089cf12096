"""`observer report`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from observer import errors
from observer.agents import registry
from observer.agents.interface import Policies
from observer.cli.options import (
    answer,
    event_options,
    filters_of,
    is_supported,
    request_of,
    show_json,
)
from observer.events.reading import Filters
from observer.ingest.request import Request
from observer.ingest.snapshot import Snapshot
from observer.report.as_json import as_json
from observer.report.as_text import as_text
from observer.report.build import Report, build
from observer.report.status import EXIT, Status
from observer.terminal import show

html_option = click.option(
    "--html",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="Also write the report as one self-contained page.",
)


@click.command()
@event_options
@html_option
def report(html: Path | None, **options: Any) -> int:
    """Show what the sandbox blocked, and what could not be seen.

    Exits 0 when no denials were seen, 1 when some were, 2 when it could not look, and 3 when no
    command was sandboxed. The window is 15m, or all of the files given with --from.

    \b
    Example:
      observer report --window 2h --project .
    """
    if (
        html
        and html.exists()
        and any(name != "-" and html.samefile(name) for name in options["files"])
    ):
        raise click.UsageError("--html would overwrite a file given with --from")
    request, filters = request_of(options), filters_of(options)
    if not html:
        return _show(_report(request, filters), options["as_json"])

    from observer.cli import page

    advisor = page.Advisor(request)
    result = _report(request, filters, advisor.see)
    status = _show(result, options["as_json"])
    page.write(html, result, advisor.advice())
    return status


def _report(
    request: Request, filters: Filters, also: Callable[[Snapshot], None] = lambda _: None
) -> Report:
    if not is_supported(request):
        reason = f"there is no sandbox to observe on {sys.platform}"
        return Report(request.window, filters, Status("skipped", reason=reason))

    def question(snapshot: Snapshot) -> Report:
        result = build(snapshot, filters, Policies(registry.get()))
        also(snapshot)
        return result

    try:
        return answer(request, question)
    except Exception as error:
        return Report(
            request.window, filters, Status("unobservable", reason=errors.describe(error))
        )


def _show(result: Report, wants_json: bool) -> int:
    if wants_json:
        show_json(as_json(result))
    else:
        show(as_text(result))
    return EXIT[result.status.name]
