"""An OTLP/HTTP receiver on loopback, and a reader of OTLP/JSON. Both use the official protobufs."""

import gzip
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
)

PROTOBUF = {"Content-Type": "application/x-protobuf"}
HANG_UP, HANG = "hang up", "hang"


def attributes(pairs):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in pairs}


def flatten(request):
    """Each record as its attributes, with its other fields beside them."""
    return [
        attributes(record.attributes)
        | {"name": record.event_name, "body": record.body.string_value}
        | {"time": record.time_unix_nano or record.observed_time_unix_nano}
        | {"severity": record.severity_number, "resource": attributes(logs.resource.attributes)}
        for logs in request.resource_logs
        for scope in logs.scope_logs
        for record in scope.log_records
    ]


def parse(text):
    requests = (json_format.Parse(line, ExportLogsServiceRequest()) for line in text.splitlines())
    return [record for request in requests for record in flatten(request)]


def current(records, name):
    """What a pipeline is to make of them: of each id, the highest revision."""
    ordered = sorted(records, key=lambda record: record["observer.revision"])
    latest = {record["observer.id"]: record for record in ordered}
    return [record for record in latest.values() if record["name"] == f"observer.{name}"]


def counts(records):
    found = Counter()
    for record in current(records, "verdict"):
        found[record["observer.verdict"], record.get("observer.target")] += record["observer.count"]
    return found


def partial_success(rejected, message):
    response = ExportLogsServiceResponse()
    response.partial_success.rejected_log_records = rejected
    response.partial_success.error_message = message
    return 200, PROTOBUF, response.SerializeToString()


class Receiver:
    """`answer` gets a request's records. It gives None to take them, or else what to do."""

    def __init__(self, context=None):
        self.answer = lambda records: None
        self.requests, self.taken, self.closed = [], [], threading.Event()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                receiver.serve(self)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if context:
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if context else ''}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def serve(self, handler):
        body = gzip.decompress(handler.rfile.read(int(handler.headers["Content-Length"])))
        records = flatten(ExportLogsServiceRequest.FromString(body))
        answer = self.answer(records)
        request = {"path": handler.path, "headers": handler.headers, "records": records}
        self.requests.append(request | {"time": time.monotonic()})
        if answer is None:
            self.taken += records
        if answer == HANG:
            self.closed.wait()
        if answer in (HANG, HANG_UP):
            return
        status, headers, content = answer or (200, PROTOBUF, b"")
        handler.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(content)

    def with_target(self, target):
        """The requests that had a record of it."""
        return [
            request
            for request in self.requests
            if any(record.get("observer.target") == target for record in request["records"])
        ]
