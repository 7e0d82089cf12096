"""`--html`."""

import os
from pathlib import Path

from observer.agents.interface import Policies
from observer.allowlist.advice import Advice, advise
from observer.allowlist.team import Evidence
from observer.cli.options import agent_of, agents_request, answer, since_init
from observer.ingest.request import Request
from observer.report.as_html import as_html
from observer.report.view import View
from observer.terminal import warn


class Advisor:
    """Makes the proposal that goes with a report."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._policies: Policies | None = None
        self._advice: Advice | None = None

    def see(self, snapshot: Evidence) -> None:
        if not snapshot.agents:
            return
        self._policies = Policies(agent_of({}, snapshot))
        # Standard input can be read only once.
        if self._request.files:
            self._advice = advise(snapshot, self._policies, managed=self._request.has_bundles)

    def advice(self) -> Advice | None:
        request, chosen, policies = self._request, self._request.window, self._policies
        if request.files or policies is None:
            return self._advice
        # An allowlist needs days of work, however short the report's window is.
        if not chosen.until:
            chosen = min(chosen, since_init(policies.agent), key=lambda window: window.start)
        longer = agents_request(policies.agent, chosen, request.scope, "tally")
        return answer(longer, lambda snapshot: advise(snapshot, policies))


def write(path: Path, view: View, advice: Advice | None, is_example: bool = False) -> None:
    page = as_html(view, advice, is_example)
    # It names the user's paths and commands, so it starts out private.
    with open(
        path, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)
    ) as file:
        file.write(page)
    warn(f"wrote {path}")
