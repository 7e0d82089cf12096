"""What the mock origins serve, as HOST/PATH: content. Each registry has one package, `tiny`."""

import hashlib
import io
import json
import tarfile
import zipfile


def files():
    return {
        **wheel_index(),
        **npm_registry("npm.test", "1.0.0"),
        # It stands for the registry that npm falls back on when it cannot read the user's config.
        **npm_registry("public.test", "9.0.0"),
        **crates_index(),
        **go_proxy(),
        **{f"{name}.test/index.html": "origin ok\n" for name in ("api", "db", "git", "refused")},
    }


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def tarred(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, text in members.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(text), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def wheel_index():
    info, name = "tiny-1.0.0.dist-info", "tiny-1.0.0-py3-none-any.whl"
    members = {
        "tiny.py": "def main():\n    print('tiny ran')\n",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "[console_scripts]\ntiny = tiny:main\n",
    }
    record = "".join(f"{path},,\n" for path in [*members, f"{info}/RECORD"])
    wheel = zipped({**members, f"{info}/RECORD": record})
    link = f'<a href="/files/{name}#sha256={hashlib.sha256(wheel).hexdigest()}">{name}</a>'
    return {
        f"pypi.test/files/{name}": wheel,
        "pypi.test/simple/tiny/index.html": f"<!DOCTYPE html><html><body>{link}</body></html>",
    }


def npm_registry(host, version):
    manifest = {"name": "tiny", "version": version, "bin": {"tiny": "cli.js"}}
    script = "#!/usr/bin/env node\nconsole.log('tiny ran')\n"
    tarball = tarred({"package/package.json": json.dumps(manifest), "package/cli.js": script})
    path = f"{host}/tiny/-/tiny-{version}.tgz"
    dist = {"tarball": f"https://{path}", "shasum": hashlib.sha1(tarball).hexdigest()}
    index = {
        "name": "tiny",
        "dist-tags": {"latest": version},
        "versions": {version: {**manifest, "dist": dist}},
        "time": {version: "2020-01-01T00:00:00.000Z"},
    }
    return {path: tarball, f"{host}/tiny/index.json": json.dumps(index)}


def crates_index():
    manifest = '[package]\nname = "tiny"\nversion = "1.0.0"\nedition = "2021"\n'
    crate = tarred({"tiny-1.0.0/Cargo.toml": manifest, "tiny-1.0.0/src/lib.rs": "pub fn f() {}\n"})
    checksum = hashlib.sha256(crate).hexdigest()
    entry = {"name": "tiny", "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum}
    return {
        "crates.test/config.json": json.dumps({"dl": "https://crates.test/files"}),
        "crates.test/ti/ny/tiny": json.dumps(entry) + "\n",
        "crates.test/files/tiny/1.0.0/download": crate,
    }


def go_proxy():
    module, base = "module example.test/tiny\n", "go.test/example.test/tiny/@v"
    inner = "example.test/tiny@v1.0.0"
    archive = zipped({f"{inner}/go.mod": module, f"{inner}/tiny.go": "package tiny\n"})
    return {
        f"{base}/list": "v1.0.0\n",
        f"{base}/v1.0.0.info": '{"Version": "v1.0.0"}',
        f"{base}/v1.0.0.mod": module,
        f"{base}/v1.0.0.zip": archive,
    }
