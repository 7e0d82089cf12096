"""The report as one page that needs nothing else and asks the network for nothing."""

import base64
import hashlib
import time
from functools import partial
from heapq import nlargest
from itertools import cycle
from pathlib import Path

import jinja2
from markupsafe import Markup
from msgspec import structs

from observer import __version__
from observer.allowlist.advice import Advice
from observer.allowlist.proposal import Group, Item, Proposal
from observer.allowlist.rows import evidence
from observer.allowlist.thresholds import percent
from observer.diagnosis.case import BY_HAND
from observer.grants import places
from observer.report import charts, steps, unseen
from observer.report.labels import title_of
from observer.report.view import MACHINE_COLUMNS, View
from observer.terminal import plural, printable
from observer.window import between, local

MOST_HOSTS = 2000
TEMPLATES = Path(__file__).with_name("templates")
FILTERS = {
    "number": "{:,}".format,
    "plural": plural,
    "percent": percent,
    "evidence": evidence,
    "portable": places.portable,
    "stand_in": unseen.stand_in,
}


def _safe(value: object) -> object:
    """Escaping keeps logged text from being markup, and this keeps it from being invisible."""
    return value if isinstance(value, Markup) else printable("" if value is None else value)


def _lines(texts: list[str]) -> Markup:
    return Markup("\n").join(map(printable, texts))


def _prose(text: str) -> Markup:
    """Set what is between backticks as code."""
    pieces = printable(text).split("`")
    if len(pieces) % 2 == 0:
        return Markup.escape("`".join(pieces))
    forms = cycle((Markup("{}"), Markup("<code>{}</code>")))
    return Markup().join(form.format(piece) for piece, form in zip(pieces, forms, strict=False))


def as_html(view: View, advice: Advice | None, is_example: bool = False) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        finalize=_safe,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,
    )
    environment.filters |= FILTERS | {"lines": _lines, "prose": _prose}
    style, script = ((TEMPLATES / f"report.{kind}").read_text("utf-8") for kind in ("css", "js"))
    return environment.get_template("report.html").render(
        view=view,
        report=view.report,
        is_example=is_example,
        by_hand=BY_HAND,
        machine_columns=MACHINE_COLUMNS,
        timeline=charts.denials(view.report, view.request.has_bundles),
        advice=advice,
        **_allowlist(view, advice, is_example) if advice else {},
        made=local(time.time(), "%Y-%m-%d %H:%M %Z"),
        version=__version__,
        style=Markup(style),
        script=Markup(script),
        hashes=[
            base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
            for text in (style, script)
        ],
    )


def _listed(proposal: Proposal, group: Group) -> list[Item]:
    """All that would be allowed, and of the others the most used."""
    items = proposal.of(group)
    if group == "allow" or len(items) <= MOST_HOSTS:
        return items
    most = nlargest(MOST_HOSTS, items, lambda item: sum(u.reached + u.denied for u in item.uses))
    return sorted(most, key=lambda item: item.entry)


def _allowlist(view: View, advice: Advice, is_example: bool) -> dict[str, object]:
    agent, request = advice.agent, view.request
    files = () if is_example else request.files
    # Another agent's allowlist is from all of its own work, so it takes no window of this one's.
    others_request = request if files else structs.replace(request, window=between(0, None))
    request = structs.replace(request, window=advice.proposal.usage.window, files=files)
    allowlist = {} if advice.managed else agent.stages.allowlist_of(advice.settings)
    return {
        "listed": partial(_listed, advice.proposal),
        "curve": charts.new_hosts(advice.proposal),
        "settings": agent.text.render(allowlist, None).decode().splitlines(),
        "propose": partial(steps.proposing, request, agent.name),
        "is_local": not files,
        "others": {
            title_of(name): steps.proposing(others_request, name)
            for name in view.report.agents
            if name != agent.name
        },
    }
