"""The forms of the log lines that we read. `observer run` loads this, so it imports little."""

VERDICTS = "codex_otel.network_proxy"
# A thread that connects nowhere has no verdict. These two show that one would have been logged:
# the first names the thread at each call, and the second speaks when its proxy starts.
CALLS = "codex_core::stream_events_utils"
STARTS = "codex_network_proxy::socks5"
TARGETS = (VERDICTS, CALLS, STARTS)
DIRECTIVES = ",".join(f"{target}=info" for target in TARGETS)

COLOUR = rb"\x1b\[[\d;]*m"
STAMP = r"\d{4}-\d\d-\d\dT[\d:.]{8,20}Z"
SPAN = r"[\w.]++(?:\{[^}\n]*+\})?"
# Where spans are logged too, they come between the level and the target.
START = rf"(?P<time>{STAMP}) +(?P<level>ERROR|WARN|INFO|DEBUG|TRACE) (?:{SPAN}(?::{SPAN})*+: )?"
# `codex exec` names its thread only when it will print commands' output among its log lines.
ECHOING = r"session id: (?P<echoing>[\da-f-]{36})\b"
# `observer run` adds this to a line that may lie in the middle of a long output.
AMID_OUTPUT = b" amid_output"
# Older clients put a call's arguments before its thread, and such a line vouches for nothing.
LINE = (
    rf"(?m)^{ECHOING}|^{START}(?:"
    r'codex_otel\.network_proxy: event\.name="codex\.network_proxy\.policy_decision" (?P<fields>.*)'
    rf"|{CALLS}: ToolCall: \S+ thread_id=(?P<thread>[\da-f-]{{36}})\b"
    rf"|{STARTS}: (?P<listening>SOCKS5 proxy listening))"
).encode()
