import json

from tests.support.lab import CLAUDE_ONLY, sandbox

CONFIG = CLAUDE_ONLY + 'alert_command = ["/bin/sh", "-c", "cat >> ~/alerts"]\n'
UNTIL = "for _ in $(seq 300); do grep -qs {} && break; sleep 0.1; done"
START = "observer daemon 2> ~/log > /dev/null & echo $! > ~/pid; " + UNTIL.format("started ~/log")
BREAK_SETTINGS = "; ".join(
    [
        UNTIL.format("id_rsa ~/alerts"),
        "echo , >> ~/.claude/settings.json",
        UNTIL.format("sandbox-off ~/alerts"),
        "kill $(cat ~/pid)",
    ]
)


def test_each_kind_of_alert_comes_from_a_real_session(lab):
    settings = sandbox(strictAllowlist=True, deniedDomains=["no.test"])
    settings["sandbox"]["filesystem"] = {"denyWrite": ["~/.config/observer"]}
    lab.put(".config/observer/config.toml", CONFIG)
    lab.put(".ssh/id_rsa", "dummy")
    steps = [
        "curl -sS https://no.test/",
        "curl -sS https://new.test/",
        "false",
        "cat ~/.ssh/id_rsa",
    ]
    lab.run(steps, settings, before=START, after=BREAK_SETTINGS)
    alerts = map(json.loads, (lab.home / "alerts").read_text().splitlines())
    told = [(alert["alert"], event.get("target")) for alert in alerts for event in alert["events"]]
    assert sorted(told) == [
        ("alarm", "/home/dev/.ssh/id_rsa"),
        ("alarm", "no.test:443"),
        ("new-host", "new.test:443"),
        ("sandbox-off", None),
    ]
