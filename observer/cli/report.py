"""`observer report`."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from observer import errors
from observer.agents import registry
from observer.agents.interface import Policies
from observer.allowlist.advice import Advice, advise
from observer.cli.options import (
    agents_request,
    answer,
    event_options,
    filters_of,
    is_supported,
    request_of,
    show_json,
    since_init,
)
from observer.events.reading import Filters
from observer.ingest.request import Request
from observer.ingest.snapshot import Snapshot
from observer.report.as_json import as_json
from observer.report.as_text import as_text
from observer.report.build import Report, build
from observer.report.status import EXIT, Status
from observer.terminal import show, warn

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
    result, advice = _report(request, filters, with_advice=bool(html))
    if options["as_json"]:
        show_json(as_json(result))
    else:
        show(as_text(result))
    if html:
        write_page(html, result, advice)
    return EXIT[result.status.name]


def _report(request: Request, filters: Filters, with_advice: bool) -> tuple[Report, Advice | None]:
    if not is_supported(request):
        reason = f"there is no sandbox to observe on {sys.platform}"
        return Report(request.window, filters, Status("skipped", reason=reason)), None
    policies = Policies(registry.get())

    def both(snapshot: Snapshot) -> tuple[Report, Advice | None]:
        result = build(snapshot, filters, policies)
        if not (with_advice and snapshot.has_agent):
            return result, None
        # Standard input can be read only once.
        if request.files:
            return result, advise(snapshot, policies)
        return result, answer(_with_history(request), lambda longer: advise(longer, policies))

    try:
        return answer(request, both)
    except Exception as error:
        status = Status("unobservable", reason=errors.describe(error))
        return Report(request.window, filters, status), None


def _with_history(request: Request) -> Request:
    """An allowlist needs days of work, however short the report's window is."""
    chosen = request.window
    if not chosen.until:
        chosen = min(chosen, since_init(request.config), key=lambda window: window.start)
    return agents_request(request.config, chosen, request.scope)


def write_page(path: Path, result: Report, advice: Advice | None) -> None:
    from observer.report.as_html import as_html

    page = as_html(result, advice)
    # It names the user's paths and commands, so it starts out private.
    with open(
        path, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)
    ) as file:
        file.write(page)
    warn(f"wrote {path}")
