"""`observer report`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from collectors.records import Kind
from observer import errors
from observer.agents.interface import Policies
from observer.cli.options import (
    Options,
    agent_of,
    answer_any,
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
from observer.report.build import ALARM, Report, build
from observer.report.status import Status
from observer.report.view import View
from observer.terminal import show

if TYPE_CHECKING:
    from observer.allowlist.team import Evidence

FAILING = (ALARM, *get_args(Kind))
html_option = click.option(
    "--html",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="Also write the report as one self-contained page.",
)


def _kinds(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> set[str]:
    kinds = {kind.strip() for value in values for kind in value.split(",")}
    for kind in sorted(kinds - {*FAILING}):
        raise click.BadParameter(f"{kind!r} is not one of {', '.join(FAILING)}")
    return kinds


@click.command()
@event_options
@click.option("--verbose", "-v", is_flag=True, help="Show everything, not one screen.")
@html_option
@click.option(
    "--fail-on",
    "failing",
    multiple=True,
    metavar="KIND[,KIND]",
    callback=_kinds,
    help=f"Exit 1 only for these: {', '.join(FAILING)}.",
)
def report(html: Path | None, failing: set[str], **options: Any) -> int:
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
    request, filters = request_of(options, need="denials"), filters_of(options)
    if not html:
        result = _report(request, filters)
        _show(result, request, options)
        return result.exit_code(failing)

    from observer.cli import page

    advisor = page.Advisor(request)
    result = _report(request, filters, advisor.see)
    _show(result, request, options)
    page.write(html, View(result, request), advisor.advice())
    return result.exit_code(failing)


def _report(
    request: Request, filters: Filters, also: Callable[["Evidence"], None] = lambda _: None
) -> Report:
    if not is_supported(request):
        reason = f"there is no sandbox to observe on {sys.platform}"
        return Report(request.window, filters, Status("skipped", reason=reason))

    def question(snapshot: "Evidence") -> Report:
        policies = Policies(agent_of({}, snapshot))
        if isinstance(snapshot, Snapshot):
            result = build(snapshot, filters, policies)
        else:
            from observer.report.merging import merge

            result = merge(snapshot, filters, policies)
        also(snapshot)
        return result

    try:
        return answer_any(request, question)
    except Exception as error:
        return Report(
            request.window, filters, Status("unobservable", reason=errors.describe(error))
        )


def _show(result: Report, request: Request, options: Options) -> None:
    if options["as_json"]:
        show_json(as_json(result))
    else:
        show(as_text(View(result, request, is_read_now=True), options["verbose"]))
