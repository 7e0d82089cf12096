"""`observer report`."""

import sys
from typing import Any

import click
from msgspec import structs

from observer import errors
from observer.cli.options import (
    answer,
    event_options,
    filters_of,
    is_supported,
    request_of,
    show_json,
)
from observer.events.reading import Filters
from observer.look import Request
from observer.report.build import Report, build
from observer.report.status import EXIT, Status
from observer.terminal import show


@click.command()
@event_options
def report(**options: Any) -> int:
    """Show what the sandbox blocked, and what could not be seen.

    Exits 0 when no denials were seen, 1 when some were, 2 when it could not look, and 3 when no
    command was sandboxed. The window is 15m, or all of the files given with --from.

    \b
    Example:
      observer report --window 2h --project .
    """
    request = structs.replace(request_of(options), summary=True)
    result = _report(request, filters_of(options))
    render(result, options["as_json"])
    return EXIT[result.status.name]


def _report(request: Request, filters: Filters) -> Report:
    if not is_supported(request):
        reason = f"there is no sandbox to observe on {sys.platform}"
        return Report(request.window, filters, Status("skipped", reason=reason))
    try:
        return answer(request, lambda look: build(look, filters))
    except Exception as error:
        return Report(
            request.window, filters, Status("unobservable", reason=errors.describe(error))
        )


def render(result: Report, for_programs: bool) -> None:
    if for_programs:
        from observer.report.as_json import as_json

        show_json(as_json(result))
    else:
        from observer.report.as_text import as_text

        show(as_text(result))
