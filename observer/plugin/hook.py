"""Answer one of the client's hooks. files/hooks/hook.sh starts this, and hides any failure."""

import gc
import json
import signal
import sys
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from collectors import jsontext
from observer.agents.claude.agent import AGENT
from observer.agents.interface import Policy
from observer.plugin import calls, memory
from observer.plugin.advice import Advice, advise
from observer.plugin.calls import Call
from observer.plugin.memory import Memory
from observer.plugin.wording import MARK

Answer = dict[str, Any]
MOST_LINES = 3
# Less than the timeout in hooks.json, so that no process is left behind.
SECONDS = 4


def session_start(call: Call, policy: Policy) -> Answer | None:
    memory.forget_old()
    standing = policy.standing()
    if standing.state != "off":
        return None
    why = "".join(filter(str.isprintable, standing.why or ""))
    return {"systemMessage": f"observer: the sandbox is off: {why}. See `observer doctor`."}


def gate(call: Call, policy: Policy) -> Answer | None:
    if not (calls.is_sandbox_on(policy) and calls.leaves_sandbox(call, policy)):
        return None
    latest = Memory(call.session_id, call.agent_id).latest()
    narrower = "observer knows of no refusal just now that calls for it."
    if latest:
        narrower = f"The advice on the latest refusal was: {latest}"
    reason = f"{MARK} This command would run with no sandbox at all. {narrower}"
    # For such a call the client shows a reason of its own, and not ours. Its prompt does show the
    # call's description, and the model gets the context.
    described = f"{reason} {call.tool_input.get('description') or ''}".strip()
    return _specific(
        call,
        permissionDecision="ask",
        permissionDecisionReason=reason,
        additionalContext=reason,
        updatedInput=call.tool_input | {"description": described},
    )


def after_call(call: Call, policy: Policy) -> Answer | None:
    denials = calls.denials(call, policy)
    found = advise(call, denials, AGENT, policy) if denials else []
    if not found:
        return None
    told = Memory(call.session_id, call.agent_id)
    told.keep_latest(" ".join(map(str, found[:MOST_LINES])))
    new = list(islice((advice for advice in found if told.is_new(advice.key)), MOST_LINES))
    if not new:
        return None
    context = "\n".join(f"{MARK} {advice}" for advice in new)
    return {"systemMessage": _for_user(new), **_specific(call, additionalContext=context)}


def _for_user(new: list[Advice]) -> str:
    first = new[0]
    more = f" (And {len(new) - 1} more.)" if new[1:] else ""
    step = f"To mend it: {first.fix}" if first.fix else "See `observer report`."
    return f"observer: {first.refusal}{more} {step}"


def _specific(call: Call, **fields: object) -> Answer:
    return {"hookSpecificOutput": {"hookEventName": call.hook_event_name, **fields}}


HOOKS: dict[str, Callable[[Call, Policy], Answer | None]] = {
    "SessionStart": session_start,
    "PreToolUse": gate,
    "PostToolUse": after_call,
    calls.FAILURE: after_call,
}


def answer(text: bytes) -> Answer | None:
    call: Call = jsontext.decode(msgspec.json.Decoder(Call), text)
    return HOOKS[call.hook_event_name](call, AGENT.policy_in(Path(call.project)))


def main() -> None:
    signal.alarm(SECONDS)
    if found := answer(sys.stdin.buffer.read()):
        print(json.dumps(found))
    # Freeing every object one by one would only delay the exit.
    gc.freeze()


if __name__ == "__main__":
    main()
