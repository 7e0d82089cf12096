"""Put records into OTLP's messages. Only this file needs the extra."""

import time
from contextlib import suppress
from typing import Any

import msgspec
from google.protobuf import json_format, message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (  # type: ignore[import-not-found]
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
)

from observer import __version__
from observer.otlp.records import Attributes, Record, resource
from observer.terminal import printable

LONGEST_VALUE = 2000
# The range of OTLP's integers.
LARGEST = 2**63 - 1


class Wire:
    """A `revision` is the time as of which records are true. Of one id, the highest counts."""

    def as_protobuf(self, records: list[Record], revision: float) -> bytes:
        return bytes(_request(records, revision).SerializeToString())

    def as_json(self, records: list[Record], revision: float) -> bytes:
        """OTLP/JSON differs from protobuf's in its enums, and in trace ids, which are not used."""
        request = _request(records, revision)
        return msgspec.json.encode(json_format.MessageToDict(request, use_integers_for_enums=True))

    def rejections(self, body: bytes, content_type: str) -> tuple[int, str]:
        """How many records a success turned down, and why."""
        response = ExportLogsServiceResponse()
        with suppress(message.Error, json_format.Error, ValueError):
            if content_type == "application/json":
                json_format.Parse(body, response, ignore_unknown_fields=True)
            else:
                response.ParseFromString(body)
        partial = response.partial_success
        return max(partial.rejected_log_records, 0), partial.error_message


def _request(records: list[Record], revision: float) -> Any:
    request, now = ExportLogsServiceRequest(), time.time_ns()
    logs = request.resource_logs.add()
    _fill(logs.resource.attributes, resource())
    scope = logs.scope_logs.add(scope={"name": "observer", "version": __version__})
    for record in records:
        severity = "WARN" if record.is_warning else "INFO"
        entry = scope.log_records.add(
            time_unix_nano=_in_range(round((record.time or 0) * 1e6) * 1000),
            observed_time_unix_nano=now,
            event_name=record.name,
            severity_number=f"SEVERITY_NUMBER_{severity}",
            severity_text=severity,
        )
        entry.body.string_value = record.body
        # Both clients name their events in an attribute, and older tables have no other place.
        own: Attributes = {
            "event.name": record.name,
            "log.record.uid": record.uid,
            "observer.id": record.id,
            "observer.revision": round(revision * 1000),
        }
        _fill(entry.attributes, own | record.attributes)
    return request


def _fill(target: Any, attributes: Attributes) -> None:
    for key, value in attributes.items():
        if isinstance(value, str):
            target.add(key=key).value.string_value = printable(value)[:LONGEST_VALUE]
        elif value is not None:
            target.add(key=key).value.int_value = _in_range(value)


def _in_range(number: int) -> int:
    return min(max(number, 0), LARGEST)
