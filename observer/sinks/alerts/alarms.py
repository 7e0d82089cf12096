"""Find the denials that the report puts at its top."""

import time
from collections.abc import Iterator

from msgspec import structs

from observer.agents.interface import Policies
from observer.diagnosis.case import Case
from observer.diagnosis.reads import is_tolerated
from observer.diagnosis.remedies import remedy
from observer.events.event import Event
from observer.sinks.alerts.outbox import Finding
from observer.store import activity
from observer.store.records import LONGEST_SILENCE
from observer.store.store import Store

QUIET = 3600
MAX_UNDECIDED = 200


def alarm(event: Event, policies: Policies) -> Finding | None:
    if event.verdict != "denied":
        return None
    policy, tolerated = policies[event.project], is_tolerated(event)
    found = remedy(Case(event, event.target or "", policies.agent, policy, tolerated=tolerated))
    if not found.alarm:
        return None
    text = f"{event.process or 'A command'} was refused {event.target or 'a credential'}"
    subject = (event.session, event.target)
    details = event.as_json() | {"why": found.text}
    return Finding("alarm", subject, QUIET, event.time or 0, text, details)


def hold(event: Event, undecided: list[Event]) -> bool:
    """Keep back an event that is no alarm if its command, which is still running, succeeds."""
    call = event.call
    if not call or call.end is not None:
        return False
    if not is_tolerated(structs.replace(event, call=structs.replace(call, failed=False))):
        return False
    if any((held.call, held.target) == (call, event.target) for held in undecided):
        return True
    if len(undecided) >= MAX_UNDECIDED:
        return False
    undecided.append(event)
    return True


def release(store: Store, undecided: list[Event]) -> Iterator[Event]:
    """Those whose commands have ended, or have run too long to wait for."""
    for event in list(undecided):
        call = event.call and activity.current(store, event.call)
        if not call or call.end is not None or time.time() > call.start + LONGEST_SILENCE:
            undecided.remove(event)
            yield structs.replace(event, call=call)
