"""Stand-ins for macOS's `launchctl`, `sandbox-exec`, and a `log` that is slow or warns."""

import json

from tests.support.needs import ROOT

# launchctl's own statuses: 3 and 113 for an agent that is not loaded, and 5 for one that is
# disabled or still there.
LAUNCHCTL = """
import json, os, sys
path = os.environ["HOME"] + "/launchd.json"
state, verb = json.load(open(path)), sys.argv[1]
state["calls"].append(verb)
if state["no_gui"]:
    status = state["no_gui"]
elif verb == "enable":
    status, state["disabled"] = 0, False
elif verb == "bootstrap":
    status = 5 if state["loaded"] or state["unloading"] or state["disabled"] else 0
    state["unloading"] = max(state["unloading"] - 1, 0)
    state["loaded"] |= status == 0
elif verb == "bootout":
    status = 0 if state["loaded"] else 3
    state["unloading"], state["loaded"] = 2 * state["loaded"], False
else:
    status = 0 if state["loaded"] else 113
if verb == "print" and status == 0:
    print(f"{sys.argv[2]} = {{\\n\\t{state['printed']}\\n}}")
json.dump(state, open(path, "w"))
sys.exit(status)
"""

SANDBOX_EXEC = """
import pathlib, sys, time
sys.path.insert(0, {root!r})
from tests.support.kernel import NO_PID, append, seatbelt
here, path = pathlib.Path(__file__).parent, sys.argv[-1]
append(here / "canary.calls", "call\\n")
if len((here / "canary.calls").read_text().split()) > {misses}:
    row = f"Sandbox: cat({{NO_PID}}) deny(1) file-read-data {{path}}"
    append(here / "log.rows", seatbelt(row, time.time()))
sys.exit(f"cat: {{path}}: Operation not permitted")
"""

# `behaviour` runs before the rows are printed, and can use or change `start` and `end`.
LOG_SHOW = """
import json, pathlib, sys, time
from datetime import datetime
here = pathlib.Path(__file__).parent
with open(here / "log.calls", "a") as calls:
    print(json.dumps(sys.argv[1:]), file=calls)
def bound(name):
    if name not in sys.argv:
        return time.time()
    return datetime.fromisoformat(sys.argv[sys.argv.index(name) + 1]).timestamp()
start, end = bound("--start"), bound("--end")
{behaviour}
for line in open(here / "log.rows"):
    if start <= datetime.fromisoformat(json.loads(line)["timestamp"]).timestamp() <= end:
        print(line, end="")
print('{{"count":1,"finished":1}}')
"""


def stand_in_launchctl(home):
    """Returns a function that changes launchd's state by its keywords, and returns it."""
    home.program("bin/launchctl", LAUNCHCTL)
    home.env["PATH"] = str(home.path / "bin")
    first = {"no_gui": 0, "loaded": False, "disabled": False, "unloading": 0, "calls": []}
    path = home.file("launchd.json", json.dumps(first | {"printed": "state = running"}))

    def state(**changes):
        changed = json.loads(path.read_text()) | changes
        path.write_text(json.dumps(changed))
        return changed

    return state


def stand_in_sandbox_exec(home, misses):
    """It refuses every read, and the first `misses` of them leave no row in the log."""
    home.program("sandbox-exec", SANDBOX_EXEC.format(root=str(ROOT), misses=misses))


def stand_in_log_show(home, rows="", behaviour="", **config):
    home.file("log.rows", rows)
    path = home.program("log", LOG_SHOW.format(behaviour=behaviour))
    home.configure(**{"sources": ["claude", "unified-log"], "log_command": path} | config)


def log_calls(home):
    return [json.loads(line) for line in (home.path / "log.calls").read_text().splitlines()]
