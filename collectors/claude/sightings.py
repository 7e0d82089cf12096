"""The three things in a transcript that make a sighting: a result, a notice and an approval."""

import re
from collections.abc import Iterator, Mapping

from collectors import shell
from collectors.claude.rows import Row
from collectors.endpoints import endpoint, split_endpoint
from collectors.records import Sighting
from collectors.redact import redact_host

SOURCE = "claude"
APPROVAL = "The network filter now allows "


def of_notice(
    row: Row, notice: re.Match[str], started: str | None, time: float | None, project: str | None
) -> Sighting:
    """The notice is written up to three times, and each copy has the same key."""
    task, call, sites = notice.groups()
    return Sighting(
        SOURCE, f"task:{task}:{call}", time, "transcript",
        "network", "proxy", "network-outbound", None,
        shell.program_for(started),
        count=int(sites),
        reason="a background command's notice does not name the host",
        proof="transcript", session=row.session_id, call=call,
        command=started, directory=project,
    )  # fmt: skip


def of_approval(
    row: Row, text: str, ports: Mapping[str, int | None], time: float | None, project: str | None
) -> Iterator[Sighting]:
    """`ports` has the one on which each host was last refused."""
    named = text.removeprefix(APPROVAL).partition(". You may")[0]
    for name in re.findall(r'"([\w.:\[\]-]{1,260})"', named):
        host, port = split_endpoint(name) if name.count(":") == 1 else (name, None)
        host = endpoint(redact_host(host), None)
        yield Sighting(
            SOURCE, f"{row.uuid}:approval:{host}", time, "transcript",
            "network", "approved", "approval", endpoint(host, port or ports.get(host)),
            reason="approved at the prompt", verdict="allowed", proof="transcript",
            session=row.session_id, directory=project,
        )  # fmt: skip
