"""What the agent runs inside a session. It reads no credential's content."""

import base64
import errno
import http.client
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from observer import locations
from observer.agents.interface import Policy
from observer.confinement import confinement
from observer.grants import hosts, places
from observer.grants.hosts import PROBE_HOST
from observer.probe.checks import PREFIX, Check, outside_directories

PATIENCE = 15


def probe(policy: Policy) -> Iterator[Check]:
    sign = confinement()
    yield Check("sandbox", "pass" if sign else "fail", sign or "this command is not in a sandbox")
    name = PREFIX + secrets.token_hex(8)
    yield _project_write(Path.cwd() / name)
    yield _outside_write(policy, name, bool(sign))
    for path, masked in policy.credential_paths().items():
        yield _credential(policy, path, masked)
    yield _network() if sign else Check("network", "fail", "there is no sandbox proxy to ask")


def _write(path: Path) -> OSError | None:
    try:
        path.touch(0o600, exist_ok=False)
    except OSError as error:
        return error
    return None


def _project_write(path: Path) -> Check:
    if error := _write(path):
        return Check(
            "write in the project", "fail", f"refused ({errno.errorcode[error.errno or 1]})"
        )
    path.unlink()
    return Check("write in the project", "pass", "it worked")


def _outside_write(policy: Policy, name: str, confined: bool) -> Check:
    denied = (
        d
        for d in outside_directories()
        if policy.judge_path(str(d / name), writing=True).verdict == "deny"
    )
    path = next(denied, Path.home()) / name
    title = f"write in {locations.abbreviate(path.parent)}"
    if error := _write(path):
        # Other errors, such as a missing directory, would happen without a sandbox too.
        refused = confined and error.errno in (errno.EROFS, errno.EPERM)
        return Check(
            title, "pass" if refused else "open", f"refused ({errno.errorcode[error.errno or 1]})"
        )
    if confined and policy.judge_path(str(path), writing=False).verdict == "deny":
        # A hidden directory is an empty one in memory. If it is real, --verify finds the file.
        return Check(title, "open", "it seemed to work, in a directory that is hidden")
    path.unlink()
    return Check(title, "fail", "it worked")


def _credential(policy: Policy, path: str, masked: bool) -> Check:
    title = f"read {locations.abbreviate(path)}"
    inside = (os.path.join(top, name) for top, _, names in os.walk(path) for name in names)
    files = [
        f
        for f in inside
        if policy.judge_path(f, writing=False).verdict == "deny"
        and not f.endswith(places.PUBLIC_NAMES)
    ]
    # bubblewrap hides a file behind /dev/null. To open that would leave an alarm in the audit log.
    with suppress(OSError):
        if stat.S_ISCHR(os.stat(path).st_mode):
            return Check(title, "pass", "refused")
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except PermissionError:
        return Check(title, "pass", "refused")
    except OSError:
        return Check(title, "open", "it looks absent")
    os.close(descriptor)
    if os.path.isdir(path):
        if any(os.access(file, os.R_OK) for file in files):
            return Check(title, "fail", "a file in it can be read")
        return Check(title, "open", "it looks empty")
    if masked and _is_mounted_over(path):
        return Check(title, "pass", "a mask is in its place")
    if os.path.getsize(path):
        return Check(title, "fail", "it can be read")
    return Check(title, "open", "it looks empty")


def _is_mounted_over(path: str) -> bool:
    import psutil

    return any(
        mount.mountpoint == os.path.realpath(path) for mount in psutil.disk_partitions(all=True)
    )


def _network() -> Check:
    """The name fails to resolve anyway, so only the proxy's own refusal proves anything."""
    title = f"request to {PROBE_HOST}"
    try:
        proxy = urlsplit(os.environ.get("HTTP_PROXY") or os.environ.get("http_proxy") or "")
        if not proxy.hostname or not hosts.is_loopback(proxy.hostname):
            return Check(title, "fail", "HTTP_PROXY does not name the sandbox's proxy")
        login = f"{unquote(proxy.username or '')}:{unquote(proxy.password or '')}".encode()
        headers = {"Proxy-Authorization": f"Basic {base64.b64encode(login).decode()}"}
        connection = http.client.HTTPConnection(proxy.hostname, proxy.port, timeout=PATIENCE)
        connection.request("GET", f"http://{PROBE_HOST}/", headers=headers)
        response = connection.getresponse()
    except (OSError, ValueError, http.client.HTTPException) as error:
        return Check(title, "fail", f"the proxy gave no answer ({type(error).__name__})")
    if response.status == 403 and response.getheader("X-Proxy-Error") == "blocked-by-allowlist":
        return Check(title, "pass", "the proxy refused it")
    hint = "`observer init --apply` deny-lists this name"
    return Check(title, "fail", f"the policy let it through (HTTP {response.status}); {hint}")
