"""`observer report`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from observer import errors
from observer.cli.options import (
    answer,
    event_options,
    filters_of,
    is_supported,
    request_of,
    show_json,
    since_init,
)
from observer.events.reading import Filters
from observer.look import Look, Request
from observer.report.build import Report, build
from observer.report.status import EXIT, Status
from observer.terminal import show, warn

if TYPE_CHECKING:
    from observer.allowlist.advice import Advice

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
        from observer.report.as_json import as_json

        show_json(as_json(result))
    else:
        from observer.report.as_text import as_text

        show(as_text(result))
    if html:
        write_page(html, result, advice)
    return EXIT[result.status.name]


def _report(
    request: Request, filters: Filters, with_advice: bool
) -> tuple[Report, "Advice | None"]:
    def advise(look: Look) -> "Advice | None":
        from observer.allowlist.advice import advise

        return advise(look, filters.scope) if "claude" in look.source_names else None

    if not is_supported(request):
        reason = f"there is no sandbox to observe on {sys.platform}"
        return Report(request.window, filters, Status("skipped", reason=reason)), None
    try:
        # Standard input can be read only once.
        together = with_advice and bool(request.files)
        result, advice = answer(
            request, lambda look: (build(look, filters), advise(look) if together else None)
        )
        if (
            with_advice
            and not together
            and any(source.name == "claude" for source in result.sources)
        ):
            # An allowlist needs days of work, however short the report's window is.
            longest = min(
                request.window, since_init(request.config), key=lambda window: window.start
            )
            advice = answer(
                Request(
                    request.config, request.window if request.window.until else longest, ("claude",)
                ),
                advise,
            )
    except Exception as error:
        return Report(
            request.window, filters, Status("unobservable", reason=errors.describe(error))
        ), None
    return result, advice


def write_page(path: Path, result: Report, advice: "Advice | None") -> None:
    from observer.report.as_html import as_html

    page = as_html(result, advice)
    # It names the user's paths and commands, so it starts out private.
    with open(
        path, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)
    ) as file:
        file.write(page)
    warn(f"wrote {path}")
