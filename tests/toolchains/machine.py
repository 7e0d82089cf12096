"""The developer's machine before any command: environment, /etc, home and project.

Every tool is pointed at a mock origin, and has its update checks and telemetry off.
"""

import json
import os
from pathlib import Path

from tests.support.needs import LAB

TOOLS = Path(os.environ.get("OBSERVER_TOOLCHAINS", "/opt/observer-toolchains"))
AUTHORITY = "/etc/ssl/certs/ca-certificates.crt"
TOKEN = "dummy-lab-token"

TRUST = "CARGO_HTTP_CAINFO CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE SSL_CERT_FILE"
ENVIRONMENT = {
    "PATH": f"{TOOLS}/bin:/usr/bin:/bin:{LAB}/venv/bin",
    **dict.fromkeys(TRUST.split(), AUTHORITY),
    "GH_TOKEN": TOKEN,
    "GOPROXY": "https://go.test",
    "GOSUMDB": "off",
    "GOTOOLCHAIN": "local",
    "NPM_CONFIG_GLOBALCONFIG": "/etc/npmrc",
    "NPM_CONFIG_UPDATE_NOTIFIER": "false",
    "PGUSER": "postgres",
    "POETRY_KEYRING_ENABLED": "false",
    "SSH_AUTH_SOCK": "/run/services/agent.sock",
}

ETC = {
    "npmrc": "registry=https://public.test/\naudit=false\nfund=false\n",
    "pip.conf": "[global]\nindex-url = https://pypi.test/simple\ndisable-pip-version-check = true\n",
    "uv/uv.toml": 'python-downloads = "never"\n[[index]]\nurl = "https://pypi.test/simple"\ndefault = true\n',
}

# What the user had set before `observer init`. ~/exports does not exist, and ~/notes does.
SETTINGS = {
    "sandbox": {
        "filesystem": {"allowWrite": ["~/exports", "~/notes"]},
        "network": {"deniedDomains": ["refused.test"]},
    }
}

HOME = {
    ".aws/credentials": f"[default]\naws_secret_access_key = {TOKEN}\n",
    ".cache/.keep": "",
    ".cargo/config.toml": '[registries.lab]\nindex = "sparse+https://crates.test/"\n',
    ".gitconfig": "[user]\nname = Dev\nemail = dev@example.test\n",
    ".gnupg/gpg.conf": "",
    ".local/state/.keep": "",
    ".netrc": f"machine api.test login dev password {TOKEN}\n",
    ".npmrc": f"registry=https://npm.test/\n//npm.test/:_authToken={TOKEN}\n",
    ".ssh/config": "Host work\n  HostName git.test\nHost *\n  BatchMode yes\n",
    "notes/todo.txt": "",
}

TESTS = """\
import multiprocessing
import socket


def test_passes():
    assert 1 + 1 == 2


def test_fails():
    assert 1 + 1 == 3


def test_manager():
    with multiprocessing.Manager() as manager:
        assert manager.list([1])[0] == 1


def test_database():
    socket.create_connection(("localhost", 5432)).close()
"""
MAKEFILE = """\
app: main.c
\t$(CC) -c main.c
\t$(CC) main.o -o app
install: app
\tinstall -D app $(HOME)/.local/bin/app
"""
SERVER = """\
const server = require('http').createServer((_, response) => response.end('dev server ok\\n'))
server.listen(process.argv[2], '127.0.0.1')
"""
PYPROJECT = (
    '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["tiny"]\n'
)
POETRY = '[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = "lab"\nurl = "https://pypi.test/simple"\n'
PACKAGE = json.dumps({"name": "app", "version": "1.0.0", "dependencies": {"tiny": "1.0.0"}})
CRATE = '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n'

PROJECT = {
    "README": "A project.\n",
    "c/Makefile": MAKEFILE,
    "c/broken.c": "int main(void) { return missing; }\n",
    "c/main.c": "int main(void) { return 0; }\n",
    "deploy.sh": "grep -q default ~/.aws/credentials && echo deployed\n",
    "go/app.go": "package app\n\nfunc Two() int { return 2 }\n",
    "go/go.mod": "module example.test/app\n\ngo 1.22\n",
    "js/.npmrc": "registry=https://npm.test/\n",
    "js/package.json": PACKAGE,
    "poetry/pyproject.toml": PYPROJECT + POETRY,
    "py/pyproject.toml": PYPROJECT,
    "py/test_app.py": TESTS,
    "rust/Cargo.toml": CRATE + '[dependencies]\ntiny = { version = "1", registry = "lab" }\n',
    "rust/src/lib.rs": "pub use tiny::f;\n",
    "rust-alone/Cargo.toml": CRATE,
    "rust-alone/src/lib.rs": "pub fn f() {}\n",
    "web/server.js": SERVER,
    "yarn/.yarnrc.yml": "npmRegistryServer: https://npm.test\nenableTelemetry: false\nhttpRetry: 0\n",
    "yarn/package.json": PACKAGE,
    "yarn/yarn.lock": "",
}
