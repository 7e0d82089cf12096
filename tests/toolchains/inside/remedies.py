"""As the lab's account: print each moment that has denials, with the report on just that moment."""

import json
import subprocess
from datetime import datetime, timedelta

MARGIN = timedelta(milliseconds=2)


def observer(*arguments):
    return subprocess.run(["observer", *arguments, "--json"], stdout=subprocess.PIPE).stdout


for time in sorted({json.loads(line)["time"] for line in observer("events").splitlines()}):
    since, until = ((datetime.fromisoformat(time) + step).isoformat() for step in (-MARGIN, MARGIN))
    report = json.loads(observer("report", "--since", since, "--until", until))
    print(json.dumps({"time": time, "denials": report["denials"]}))
