"""Join a call, the items of its commands, and its output.

Any of the three can be all that tells of a command. In code mode no id ties an item to its call,
so they are joined by the command's text.
"""

from urllib.parse import unquote

from msgspec import structs

from collectors.codex import outputs, rows, scripts
from collectors.codex.call import Call, escalation_of
from collectors.codex.findings import ENDED_BY_CODEX
from collectors.codex.outputs import Answer, Result
from collectors.codex.scripts import Ask, Script
from collectors.codex.thread import Job, Thread
from collectors.inference import quick
from collectors.redact import redact_command

# Items about a command that the user typed, and about a poll of one that runs.
NOT_THE_MODELS = ("user_shell", "unified_exec_interaction")
# Of a call's results, only this many and this much of each is kept to compare its output with.
MAX_SEEN, MAX_COMPARED = 200, 100_000
MAX_OPEN = 200
UNREADABLE = Script([Ask(None, None, None)], may_loop=True)
# An item's start is noted up to this many seconds after its command's real one.
SLACK = 1


class Calls:
    """The calls that await their output."""

    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        self.open: dict[str, Call] = {}
        # The call that each `wait` asks about.
        self._waits: dict[str, str] = {}

    def call(self, payload: rows.Payload, now: float) -> None:
        name, call_id = payload.name, payload.call_id or f"call:{now}"
        if payload.namespace not in (None, "functions"):
            return
        if name == "exec":
            source = rows.text_of(payload.input)
            script = UNREADABLE if source is None else scripts.of_source(source)
        elif name in scripts.COMMAND_TOOLS or name == "write_stdin":
            script = scripts.of_arguments(name, rows.text_of(payload.arguments) or "")
        else:
            if name == "wait":
                self._wait(call_id, rows.text_of(payload.arguments) or "")
            return
        if script.asks or script.polls:
            asks = dict(enumerate(script.asks))
            self.open[call_id] = Call(call_id, now, script, name == "exec", asks)
        if len(self.open) > MAX_OPEN:
            self._close(next(iter(self.open.values())), Answer("cut"), now)

    def _wait(self, call_id: str, arguments: str) -> None:
        for call in self.open.values():
            if call.cell and f'"{call.cell}"' in arguments:
                self._waits[call_id] = call.id

    def item(self, item: rows.Item, started: float, now: float) -> None:
        if item.source in NOT_THE_MODELS:
            return
        thread, written = self._thread, scripts.command_of(item.command)
        job = self._job_of(item, written, started, now)
        if item.cwd:
            job.directory = unquote(item.cwd.removeprefix("file://"))
        output = rows.text_of(item.aggregated_output)
        if item.exit_code in (None, ENDED_BY_CODEX) and not item.process_id:
            thread.unrun(job, now)
        elif output is None or item.exit_code is None:
            thread.untraced(job, now)
        else:
            thread.settle(job, Result(output, item.exit_code), written, now)
        self._show_to_open_calls(item, output or "")

    def _show_to_open_calls(self, item: rows.Item, output: str) -> None:
        ends = output[:MAX_COMPARED] + output[MAX_COMPARED:][-1000:]
        seen = Result(ends, item.exit_code, item.process_id)
        for call in self.open.values():
            call.broken = call.broken or item.exit_code in (None, ENDED_BY_CODEX)
            call.seen.append(seen)
            del call.seen[:-MAX_SEEN]

    def _job_of(self, item: rows.Item, written: str, started: float, now: float) -> Job:
        waiting = self._thread.waiting(now)
        if waiting and (job := _late(waiting, item, written, started, bool(self.open))):
            waiting.remove(job)
            return job
        calls = [self.open[item.id]] if item.id in self.open else list(self.open.values())
        for wanted in (written, None):
            for call in calls:
                if (number := call.asking(wanted, item)) is not None:
                    return self._begin(call, number, written)
        # A loop runs the same place in a script again.
        asks = [ask for call in calls for ask in call.script.asks]
        fitting = [ask for ask in asks if ask.text == written] or asks
        start = max((call.start for call in calls), default=started)
        return self._thread.begin(item.id, start, Ask(written, None, escalation_of(fitting)))

    def _begin(self, call: Call, number: int, written: str | None = None) -> Job:
        ask = call.ask(number)
        call.open.pop(number, None)
        call.rounds = max(call.rounds, number + 1)
        if ask.text is None and written:
            computed = [other for other in call.script.asks if other.text is None]
            ask = Ask(written, ask.directory, escalation_of(computed))
        return self._thread.begin(call.id_of(number), call.start, ask)

    def output(self, payload: rows.Payload, now: float) -> None:
        call_id = payload.call_id or ""
        call = self.open.get(self._waits.pop(call_id, call_id))
        # A script's `notify` makes an output that has a name.
        if call is None or (payload.name and call.is_script):
            return
        if not (call.open or call.script.may_loop or call.script.polls):
            del self.open[call.id]
            return
        parts = rows.parts_of(payload.output) or []
        if call.is_script:
            answer = outputs.of_script(parts)
        else:
            answer = outputs.of_command("\n".join(parts))
        self._take_answer(call, answer, now)
        if answer.ending == "running":
            call.cell = answer.cell
            return
        if answer.ending == "unfamiliar" and call.open:
            reason = "a call's output has a shape that we cannot parse"
            self._thread.gap(f"output:{call.id}:{call.start}", reason, call.start, now)
        self._close(call, answer, now)

    def _take_answer(self, call: Call, answer: Answer, now: float) -> None:
        results, loose = answer.results, []
        known = {result.output for result in call.seen}
        for text in answer.printed:
            if text in known:
                continue
            if found := outputs.results_in(text):
                results += found
            else:
                loose.append(text)
        call.script.may_hide = call.script.may_hide and not results
        news = call.news_in(results)
        for done, result in enumerate(news):
            self._take_result(call, result, len(news) - done >= len(call.open), now)
        if answer.killed and call.open and not any(answer.killed in text for text in known):
            self._take_result(call, Result(answer.killed, ENDED_BY_CODEX), False, now)
            call.broken = True
        if loose:
            known.update(result.output for result in results)
            self._take_loose_texts(call, loose[:MAX_SEEN], "\n".join(known), now)

    def _take_caught(self, call: Call, texts: list[str], known: str, now: float) -> None:
        """The script printed the errors of commands that the proxy ended."""
        refusals = dict.fromkeys(found for text in texts for found in outputs.refusals_in(text))
        known = known.replace("\\", "") if refusals else ""
        for refusal in list(refusals)[:MAX_SEEN]:
            if refusal not in known and (call.open or call.script.may_loop):
                self._take_result(call, Result(refusal, ENDED_BY_CODEX, is_loose=True), False, now)

    def _take_loose_texts(self, call: Call, texts: list[str], known: str, now: float) -> None:
        """The script printed outputs without their exit codes."""
        self._take_caught(call, texts, known, now)
        texts = [text for text in texts if call.open or quick.may_tell(text, None, False)]
        for text in outputs.without(texts, known) if texts else ():
            if call.script.polls and not call.open:
                self._take_polled_text(call, text, now)
            elif call.open or (call.script.may_loop and quick.may_tell(text, None, False)):
                self._take_loose_text(call, text, now)

    def _take_polled_text(self, call: Call, text: str, now: float) -> None:
        thread = self._thread
        running = [job for job in thread.waiting(now) if job.process]
        polled = [job for job in running if job.process in call.script.polls] or running
        if len(polled) == 1:
            result = Result(text, None, polled[0].process)
            if thread.infer(polled[0], result, polled[0].command.text).denials:
                thread.settle(polled[0], result, None, now)

    def _take_result(self, call: Call, result: Result, in_order: bool, now: float) -> None:
        thread = self._thread
        running = [job for job in thread.state.waiting if job.process]
        wanted = [result.process] if result.process or call.open else call.script.polls
        if polled := next((job for job in running if job.process in wanted), None):
            thread.settle(polled, result, None, now)
        elif call.open or not (call.script.polls or result.status == 0):
            number = next(iter(call.open)) if in_order and call.open else call.likeliest(result)
            self._settle(call, number, result, now)

    def _take_loose_text(self, call: Call, text: str, now: float) -> None:
        """A command with no item has failed."""
        result = Result(text, 1, is_loose=True)
        number = call.likeliest(result)
        ask = call.ask(number)
        supposed = self._thread.begin(call.id, call.start, ask)
        if outputs.has_error(text) or self._thread.infer(supposed, result, ask.text).denials:
            self._settle(call, number, result, now)

    def _settle(self, call: Call, number: int, result: Result, now: float) -> None:
        written, job = call.ask(number).text, self._begin(call, number)
        job.may_run_on = result.is_loose and result.status != ENDED_BY_CODEX
        # Codex writes no item for a failure that it takes for a denial.
        has_hole = bool(result.status) and outputs.is_shortened(result.output)
        self._thread.settle(job, result, written, now, has_hole)
        self._thread.waiting(now).append(job)

    def _close(self, call: Call, answer: Answer, now: float) -> None:
        del self.open[call.id]
        is_stopped = answer.ending == "unrun" or (call.broken and answer.ending != "completed")
        may_hide = call.script.may_hide and self._thread.state.turn.sandbox != "off"
        for number in list(call.open) or ([call.rounds] if may_hide and not is_stopped else []):
            job = self._begin(call, number)
            if is_stopped and (call.script.in_order or len(call.script.asks) == 1):
                self._thread.unrun(job, now)
            else:
                self._thread.untraced(job, now)
                self._thread.waiting(now).append(job)

    def close_all(self, now: float) -> None:
        """The thread has gone on, so no output will come."""
        for call in list(self.open.values()):
            self._close(call, Answer("cut"), now)
        self._waits.clear()

    def show_open(self, overdue_since: float | None) -> None:
        """Record the commands that have told nothing so far, and go on waiting for them."""
        for call in self.open.values():
            for number, ask in call.open.items():
                job = self._thread.begin(call.id_of(number), call.start, ask)
                # An escalation waits for the user's answer, and has not run.
                if overdue_since and not ask.escalated:
                    self._thread.untraced(job, max(overdue_since, call.start))
                elif ask.text:
                    self._thread.pending(job)


def _late(
    waiting: list[Job], item: rows.Item, written: str, started: float, busy: bool
) -> Job | None:
    """The command of an earlier call that an item is about. `busy` is whether a call is open."""
    for job in waiting:
        if job.command.call == item.id or (job.process and job.process == item.process_id):
            return job
    # With a call open, an item that began since the last one ended is the open one's.
    slack = 0 if busy else SLACK
    fitting = [
        job
        for job in waiting
        if not job.process and job.command.start <= started <= (job.command.end or 0) + slack
    ]
    for wanted in (redact_command(written), None) if fitting else ():
        for job in fitting:
            if job.command.text == wanted:
                job.command = structs.replace(job.command, text=redact_command(written))
                return job
    return None
