"""The report as one page that needs nothing else and asks the network for nothing."""

import base64
import hashlib
import json
import sys
import time
from pathlib import Path

import jinja2
from markupsafe import Markup

from observer import __version__
from observer.allowlist.advice import Advice
from observer.allowlist.proposal import percent
from observer.report import charts, suspects
from observer.report.as_text import headline, next_step
from observer.report.build import Report
from observer.terminal import plural, printable
from observer.window import local

TEMPLATES = Path(__file__).with_name("templates")
GROUPS_SHOWN = 2000


def _safe(value: object) -> object:
    """Escaping keeps logged text from being markup, and this keeps it from being invisible."""
    return value if isinstance(value, Markup) else printable("" if value is None else value)


def as_html(report: Report, advice: Advice | None) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        finalize=_safe,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"when": local, "plural": plural, "percent": percent}
    style, script = ((TEMPLATES / f"report.{kind}").read_text("utf-8") for kind in ("css", "js"))
    allowlist = advice.agent.stages.allowlist_of(advice.settings) if advice else {}
    return environment.get_template("report.html").render(
        report=report,
        headline=headline(report),
        next_step=next_step(report),
        denials=report.denials[:GROUPS_SHOWN],
        settling=suspects.next_step(sys.platform),
        timeline=charts.denials(report),
        advice=advice,
        curve=charts.new_hosts(advice.proposal) if advice else None,
        settings=json.dumps(allowlist, indent=2).split("\n"),
        made=local(time.time(), "%Y-%m-%d %H:%M %Z"),
        version=__version__,
        style=Markup(style),
        script=Markup(script),
        hashes=[
            base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
            for text in (style, script)
        ],
    )
