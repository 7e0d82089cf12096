"""Merge Codex's files as it does, and select the permission profile."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from observer.agents.codex import files as settings_files
from observer.agents.codex import hosts, keys, rules, schema
from observer.agents.codex.files import is_requirements, is_rules
from observer.agents.settings import (
    MISSING,
    Entry,
    HostList,
    Platform,
    Ruling,
    SettingsFile,
    lookup,
    this_platform,
)

RANKS = {"managed": 0, "flag": 1, "local": 2, "project": 2, "user": 3, "rules": 3}
Steps = tuple[str, ...]


def _rank(file: SettingsFile) -> int:
    """An administrator's config.toml only gives defaults. Their other files override."""
    is_default = file.scope == "managed" and file.path.name == settings_files.CONFIG
    return 4 if is_default else RANKS[file.scope]


def _found(files: Iterable[SettingsFile], path: Steps) -> list[Entry]:
    values = ((lookup(file.data, path), file) for file in files)
    return [Entry(value, file, path) for value, file in values if value is not MISSING]


def _items(tables: list[Entry]) -> list[Entry]:
    """Tables merge by key, the first one's value winning. Codex then takes them in sorted order."""
    merged = {
        name: Entry(value, table.file, (*table.path, name))
        for table in reversed(tables)
        if isinstance(table.value, dict)
        for name, value in table.value.items()
    }
    return [merged[name] for name in sorted(merged)]


def _hides_a_link(entry: Entry) -> bool:
    path = str(entry.path[-1])
    is_path = path.startswith(("/", "~/")) and "\0" not in path
    return is_path and entry.value in keys.HIDING and os.path.islink(os.path.expanduser(path))


class Settings:
    """A file with a fault stops Codex, and counts for nothing here."""

    def __init__(
        self,
        files: Iterable[SettingsFile],
        project: Path | None = None,
        platform: Platform | None = None,
    ) -> None:
        self.files = sorted(files, key=_rank)
        self.project, self.platform = project, platform or this_platform()
        sound = [file for file in self.files if not file.faults]
        self.layers = [file for file in sound if not (is_rules(file) or is_requirements(file))]
        self._requirements = list(filter(is_requirements, sound))
        self._rules = list(filter(is_rules, reversed(sound)))

    def settings(self, *path: str) -> list[Entry]:
        """Each layer's value of a key, the deciding one first."""
        return _found(self.layers, path)

    def setting(self, *path: str) -> Entry | None:
        return next(iter(self.settings(*path)), None)

    def value(self, *path: str) -> Any:
        entry = self.setting(*path)
        return entry.value if entry else None

    def table(self, *path: str) -> list[Entry]:
        return _items(self.settings(*path))

    def required(self, *path: str) -> Entry | None:
        return next(iter(_found(self._requirements, path)), None)

    def rules(self, kind: str) -> list[Entry]:
        return [
            Entry(rule, file, (kind, index))
            for file in self._rules
            for index, rule in enumerate(file.data.get(kind, ()))
        ]

    @cached_property
    def selection(self) -> Entry | None:
        """The entry that selects a profile. The highest layer with either form decides."""
        for file in self.layers:
            for entry in _found([file], (keys.DEFAULT,)) or _found([file], (keys.MODE,)):
                name = entry.value if entry.key == keys.DEFAULT else keys.MODES[entry.value]
                return entry.with_value(name)
        return None

    @cached_property
    def is_older_form(self) -> bool:
        is_mode = not self.selection or self.selection.key == keys.MODE
        return is_mode and not self.required(keys.OFFERED)

    @cached_property
    def lineage(self) -> list[str]:
        """The selected profile, and each that it extends."""
        if self.selection:
            names = [self.selection.value]
        elif not self.project or settings_files.is_trusted(self.project, self.layers):
            names = [keys.WORKSPACE]
        else:
            names = [keys.READ_ONLY]
        offered = self.required(keys.OFFERED)
        if offered and not (self.selection and offered.value.get(names[0])):
            fallback = self.required(keys.DEFAULT)
            names = [fallback.value if fallback else keys.READ_ONLY]
        while (parent := self.value(keys.PROFILES, names[-1], "extends")) and parent not in names:
            names.append(parent)
        allowed = self.required("allowed_sandbox_modes")
        if allowed and names[-1] in set(keys.BUILT_IN) - set(map(keys.MODES.get, allowed.value)):
            return [keys.READ_ONLY]
        return names

    @cached_property
    def profiles(self) -> list[str]:
        return [name for name in self.lineage if name not in keys.BUILT_IN]

    @cached_property
    def full_access(self) -> bool:
        return self.lineage == [keys.FULL_ACCESS]

    def inherited(self, *path: str) -> list[Entry]:
        """The entries of a table in the selected profile, with its ancestors' first."""
        names = reversed(self.profiles)
        return [entry for name in names for entry in self.table(keys.PROFILES, name, *path)]

    @cached_property
    def network_switch(self) -> Entry | None:
        forced = self.required(keys.REQUIRED, "enabled")
        if forced and forced.value:
            return forced
        if self.is_older_form and self.lineage == [keys.WORKSPACE]:
            return self.setting(keys.OLDER, "network_access")
        switches = (self.setting(keys.PROFILES, n, "network", "enabled") for n in self.profiles)
        return next(filter(None, switches), None)

    @cached_property
    def proxy_switch(self) -> Entry | None:
        if forced := self.required(keys.REQUIRED, "enabled") or self.required(*keys.PROXY):
            return forced
        for entry in self.settings(*keys.PROXY):
            if isinstance(entry.value, bool):
                return entry
            if "enabled" in entry.value:
                return Entry(entry.value["enabled"], entry.file, (*keys.PROXY, "enabled"))
        return None

    @cached_property
    def offline(self) -> bool:
        return not (self.full_access or (self.network_switch and self.network_switch.value))

    @cached_property
    def has_proxy(self) -> bool:
        return bool(self.proxy_switch and self.proxy_switch.value)

    @cached_property
    def managed_only(self) -> bool:
        entry = self.required(keys.REQUIRED, "managed_allowed_domains_only")
        return bool(entry and entry.value)

    @cached_property
    def written_domains(self) -> list[Entry]:
        """The entries of config.toml's tables that apply. A later one replaces its namesake."""
        return self.inherited("network", "domains") + self.table(*keys.PROXY, "domains")

    @cached_property
    def domains(self) -> list[tuple[Entry, str]]:
        """Each pattern that stands, with its verdict."""
        named = [(str(entry.path[-1]), entry, entry.value) for entry in self.written_domains]
        for entry in self.rules(rules.NETWORK):
            if (decision := entry.value["decision"]) != "prompt":
                named.append((entry.value["host"], entry, decision))
        standing = {hosts.normalised(name): (entry, verdict) for name, entry, verdict in named}
        found = [(name, *rest) for name, rest in standing.items()]
        return [
            (Entry(name, entry.file, entry.path, glob=True), verdict)
            for name, entry, verdict in (*self._required_domains(), *found)
        ]

    def _required_domains(self) -> Iterator[tuple[str, Entry, str]]:
        for entry in _items(_found(self._requirements, (keys.REQUIRED, "domains"))):
            yield hosts.normalised(str(entry.path[-1])), entry, entry.value
        for key, verdict in (("allowed_domains", "allow"), ("denied_domains", "deny")):
            for listed in _found(self._requirements, (keys.REQUIRED, key)):
                for index, name in enumerate(listed.value):
                    entry = Entry(name, listed.file, (*listed.path, index))
                    yield hosts.normalised(name), entry, verdict

    def _counts(self, entry: Entry) -> bool:
        return not self.managed_only or is_requirements(entry.file)

    @cached_property
    def catch_alls(self) -> list[Entry]:
        """Entries such as `*`. They mark stage 1, and are no part of an allowlist."""
        allowing = (entry for entry, verdict in self.domains if verdict == "allow")
        return [e for e in allowing if hosts.is_everything(e.value) and self._counts(e)]

    @cached_property
    def listed_hosts(self) -> HostList:
        allowing = (entry for entry, verdict in self.domains if verdict == "allow")
        return HostList(entry for entry in allowing if not hosts.is_everything(entry.value))

    @cached_property
    def allowed_hosts(self) -> HostList:
        return HostList(filter(self._counts, self.listed_hosts))

    @cached_property
    def denied_hosts(self) -> HostList:
        return HostList((entry for entry, verdict in self.domains if verdict != "allow"), True)

    @cached_property
    def strict(self) -> bool:
        """Whether a host that no list names is refused."""
        return not self.full_access and (self.offline or (self.has_proxy and not self.catch_alls))

    def judge_host(self, host: str, port: int | None) -> Ruling:
        if self.full_access:
            return Ruling("allow", "commands have full access", self.selection)
        if self.offline:
            return Ruling("deny", "commands have no network", self.network_switch)
        if not self.has_proxy:
            why = "the network is on and the proxy is off, so no list counts"
            return Ruling("allow", why, self.network_switch)
        if entry := self.denied_hosts.match(host, port):
            return Ruling("deny", "it is on the deny list", entry)
        if entry := self.allowed_hosts.match(host, port):
            return Ruling("allow", "it is on the allowlist", entry)
        if self.catch_alls and hosts.is_local(host) and not self.switched_on(keys.LOCAL_BINDING):
            return Ruling("deny", "a local or private address has to be listed itself")
        if self.catch_alls:
            return Ruling("allow", "every public host is allowed", self.catch_alls[0])
        may_ask = not self.managed_only and self.value("approval_policy") != "never"
        if may_ask and self.required(keys.REQUIRED, "enabled"):
            return Ruling("ask", "it is not listed, so Codex asks", self.proxy_switch)
        return Ruling("deny", "it is not on the allowlist", self.proxy_switch)

    def switched_on(self, name: str) -> Entry | None:
        """The entry that turns one of the network's switches on."""
        entries = (*self.inherited("network"), *self.table(*keys.PROXY))
        entry = {entry.path[-1]: entry for entry in entries}.get(name)
        return entry if entry and entry.value else None

    def stoppers(self) -> Iterator[tuple[Entry, str]]:
        """What keeps Codex from starting, though each file is sound by itself."""
        if not self.selection and (defined := self.setting(keys.PROFILES)) and defined.value:
            yield defined, f"profiles are defined, and {keys.DEFAULT} selects none"
        naming = self.selection
        for name in self.profiles:
            if naming and not self.setting(keys.PROFILES, name):
                yield naming, f'there is no profile "{name}"'
            naming = self.setting(keys.PROFILES, name, "extends")
        if self.profiles and naming and naming.value in (keys.FULL_ACCESS, *self.profiles):
            yield naming, f'"{naming.value}" cannot be extended here'
        for entry in self.written_domains if self.has_proxy and not self.offline else ():
            if why := hosts.fault(str(entry.path[-1]), entry.value):
                yield entry, why
        for entry in self.inherited("filesystem"):
            is_path = isinstance(entry.value, str | dict)
            if is_path and (why := schema.path_fault(str(entry.path[-1]), entry.value)):
                yield entry, why
            elif self.platform == "linux" and _hides_a_link(entry):
                yield entry, "a symbolic link cannot be denied; name the path that it leads to"
