"""Merge settings files as the client does."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from observer.agents.claude import keys, network
from observer.agents.claude.files import honoured, items
from observer.agents.claude.permissions import Rule, parse_rule
from observer.agents.settings import (
    MISSING,
    SCOPES,
    TRUSTED,
    Entry,
    HostList,
    Platform,
    Ruling,
    SettingsFile,
    this_platform,
)

# Once an administrator locks the sandbox, a project's files cannot loosen it with these.
LOCKED_LISTS = (
    *(keys.ALLOWED, keys.EXCLUDED, keys.ALLOW_WRITE, "sandbox.filesystem.allow"),
    *("sandbox.network.allowUnixSockets", "sandbox.network.allowMachLookup"),
)
LOCKED_SWITCHES = (
    *("sandbox.network.allowAllUnixSockets", "sandbox.network.allowLocalBinding"),
    *("sandbox.network.httpProxyPort", "sandbox.network.socksProxyPort"),
    *("sandbox.enableWeakerNestedSandbox", "sandbox.enableWeakerNetworkIsolation"),
    "sandbox.ignoreViolations",
)
LOCKED_ON = (keys.ENABLED, "sandbox.failIfUnavailable")


class Settings:
    def __init__(
        self,
        files: Iterable[SettingsFile],
        project: Path | None = None,
        platform: Platform | None = None,
    ) -> None:
        self.platform = platform or this_platform()
        self.files = sorted(files, key=lambda file: SCOPES.index(file.scope))
        self.project = project
        self._settings: dict[str, list[Entry]] = {}

    def settings(self, key: str) -> list[Entry]:
        """Each honoured value of a key, the deciding one first."""
        if key not in self._settings:
            found = self._honoured(key)
            self._settings[key] = [entry for entry in found if not self._yields(entry, found)]
        return self._settings[key]

    def overruled(self, key: str) -> list[Entry]:
        return [entry for entry in self._honoured(key) if entry not in self.settings(key)]

    def _honoured(self, key: str) -> list[Entry]:
        values = ((honoured(file, key), file) for file in self.files)
        return [Entry(v, file, tuple(key.split("."))) for v, file in values if v is not MISSING]

    def _yields(self, entry: Entry, rivals: list[Entry]) -> bool:
        """Whether it is a project's value that the more trusted scopes do not let stand."""
        if entry.file.scope in TRUSTED:
            return False
        trusted = next((e.value for e in rivals if e.file.scope in TRUSTED), None)
        if entry.key == keys.ESCAPE_HATCH:
            return trusted is False and bool(entry.value)
        if entry.key in LOCKED_ON:
            return self.locked and bool(trusted) and not entry.value
        return entry.key in (*LOCKED_LISTS, *LOCKED_SWITCHES) and self.locked and bool(entry.value)

    @cached_property
    def locked(self) -> bool:
        hatch = (e.value for e in self._honoured(keys.ESCAPE_HATCH) if e.file.scope in keys.ADMIN)
        return next(hatch, True) is False or self.managed_only

    def may_loosen(self, file: SettingsFile) -> bool:
        return file.scope in TRUSTED or not self.locked

    def setting(self, key: str) -> Entry | None:
        return next(iter(self.settings(key)), None)

    def flag(self, key: str, default: bool = False) -> bool:
        entry = self.setting(key)
        return bool(entry.value) if entry else default

    def entries(self, key: str) -> list[Entry]:
        """Lists from all scopes add up."""
        return [
            Entry(item, file, (*key.split("."), index))
            for file in self.files
            if key not in LOCKED_LISTS or self.may_loosen(file)
            for index, item in items(file, key)
        ]

    def rules(self, effect: str, *tools: str) -> Iterator[tuple[Rule, Entry]]:
        managed_only = self.flag("allowManagedPermissionRulesOnly")
        for entry in self.entries(f"permissions.{effect}"):
            rule = parse_rule(entry.value)
            if rule and rule.tool in tools and (entry.file.scope == "managed" or not managed_only):
                yield rule, entry

    @cached_property
    def switch(self) -> Entry | None:
        """The setting that decides whether the sandbox is on, with that as its value."""
        platforms = self.setting(keys.PLATFORMS)
        listed = platforms.value if platforms else None
        if platforms and isinstance(listed, list | str) and self.platform not in listed:
            return platforms.with_value(False)
        if entry := self.setting(keys.ENABLED):
            return entry
        covers = self.settings("sandbox.network.covers") if self.platform == "macos" else []
        covers = [entry for entry in covers if entry.file.scope in TRUSTED]
        return covers[0].with_value(True) if covers and covers[0].value != "commands" else None

    @cached_property
    def enabled(self) -> bool:
        return bool(self.switch and self.switch.value)

    @cached_property
    def managed_only(self) -> bool:
        return self.flag(keys.MANAGED_ONLY)

    @cached_property
    def strict(self) -> bool:
        """A `true` in any trusted scope holds, even against a managed `false`."""
        return self.managed_only or any(entry.value for entry in self.settings(keys.STRICT))

    @cached_property
    def listed_hosts(self) -> HostList:
        """Every allowing entry, whether or not its scope counts."""
        rules = self.rules("allow", "WebFetch", "SandboxNetworkAccess")
        by_rule = [entry.with_value(rule.domain) for rule, entry in rules if rule.domain]
        on_macos = self._network_rules("allow") if self.platform == "macos" else []
        return HostList(self.entries(keys.ALLOWED) + by_rule + on_macos)

    @cached_property
    def allowed_hosts(self) -> HostList:
        scopes = keys.MANAGED if self.managed_only else TRUSTED if self.strict else SCOPES
        counted = (entry for entry in self.listed_hosts if entry.file.scope in scopes)
        return HostList(entry for entry in counted if self.may_loosen(entry.file))

    @cached_property
    def denied_hosts(self) -> HostList:
        rules = self.rules("deny", "WebFetch")
        by_rule = [entry.with_value(rule.domain) for rule, entry in rules if rule.domain]
        whole = self._network_rules("deny")
        return HostList(self.entries(keys.DENIED) + by_rule + whole, denying=True)

    def _network_rules(self, effect: str) -> list[Entry]:
        """One entry for each domain that a rule covers whole."""
        found = []
        for setting in self.settings(f"sandbox.network.{effect}"):
            if effect == "allow" and setting.file.scope not in TRUSTED:
                continue
            for path, rule in network.listed(setting.value, setting.path):
                names = network.whole_domains(rule, effect, self.platform)
                found += [Entry(name, setting.file, path) for name in names]
        return found

    @cached_property
    def asked_hosts(self) -> HostList:
        return HostList(self._network_rules("ask") if self.platform == "macos" else [], True)

    def judge_host(self, host: str, port: int | None) -> Ruling:
        """What the proxy would do, were the sandbox on."""
        if entry := self.denied_hosts.match(host, port):
            return Ruling("deny", "it is on the deny list", entry)
        if entry := self.asked_hosts.match(host, port):
            return Ruling("deny" if self.strict else "ask", "it is on the ask list", entry)
        if entry := self.allowed_hosts.match(host, port):
            return Ruling("allow", "it is on the allowlist", entry)
        if not self.strict:
            return Ruling("ask", "it is not listed, so the permission mode decides")
        key = keys.MANAGED_ONLY if self.managed_only else keys.STRICT
        switch = next(entry for entry in self.settings(key) if entry.value)
        why = "it is not on the allowlist"
        if ignored := self.listed_hosts.match(host, port):
            why += f", since the entry in {ignored.file.name} does not count in this mode"
        return Ruling("deny", why, switch)

    @cached_property
    def credentials(self) -> list[Entry]:
        return self.entries(keys.CREDENTIAL_FILES) + self.entries(keys.CREDENTIAL_VARIABLES)

    @cached_property
    def masks(self) -> list[Entry]:
        """The credentials that the proxy would send. A deny of the same name wins."""
        listed = self.credentials
        denied = {credential_name(entry) for entry in listed if entry.value["mode"] == "deny"}
        return [
            entry
            for entry in listed
            if entry.file.scope in TRUSTED and credential_name(entry) not in denied
        ]


def credential_name(entry: Entry) -> str:
    return str(entry.value["path" if entry.key == keys.CREDENTIAL_FILES else "name"])
