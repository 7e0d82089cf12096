"""origin.py ADDRESS: serve /run/lab/www/HOST/PATH, and git's own protocol, over HTTPS."""

import os
import ssl
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

WWW, SERVICES = Path("/run/lab/www"), Path("/run/services")
TYPES = {".html": "text/html", ".json": "application/json"}


class Origin(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        host = self.headers["Host"].split(":")[0]
        path, _, query = self.path.partition("?")
        if host == "git.test":
            self.serve_git(path, query)
        else:
            self.serve_file(WWW / host / path.strip("/"))

    do_HEAD = do_POST = do_GET

    def serve_file(self, path):
        for file in (path, path / "index.html", path / "index.json"):
            if file.is_file():
                kind = TYPES.get(file.suffix, "application/octet-stream")
                self.reply(200, kind, file.read_bytes())
                return
        self.reply(404, "application/json", b'{"error": "not found"}')

    def serve_git(self, path, query):
        env = {
            "GIT_PROJECT_ROOT": SERVICES / "git",
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        done = subprocess.run(["git", "http-backend"], input=sent, env=env, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        status = int(headers.get("Status", "200").split()[0])
        self.reply(status, headers.get("Content-Type", "text/plain"), body)

    def reply(self, status, kind, body):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


if __name__ == "__main__":
    server = ThreadingHTTPServer((sys.argv[1], 443), Origin)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(SERVICES / "cert.pem", SERVICES / "key.pem")
    server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    # The caller goes on only once the port is open.
    if os.fork() == 0:
        server.serve_forever()
