"""Codex's settings, as the policy that the rest of observer asks."""

import shlex
from contextlib import suppress
from functools import cached_property
from itertools import islice, product

from collectors.codex import turns
from collectors.paths import has_glob
from collectors.redact import redact_command
from collectors.shell import Part
from observer.agents.codex import files, filesystem, keys, profile, rules
from observer.agents.codex.filesystem import Access
from observer.agents.codex.keys import HIDING
from observer.agents.codex.model import Settings
from observer.agents.settings import Entry, Placement, Ruling, SettingsFile, Standing
from observer.grants import places

# A rule can offer choices for each word, and so stand for many prefixes.
MAX_PREFIXES = 256


class Policy(Settings):
    @cached_property
    def switch(self) -> Entry | None:
        return self.selection and self.selection.with_value(not self.full_access)

    @cached_property
    def enabled(self) -> bool:
        """Codex needs no setting for its sandbox, but it has to be in use."""
        return not self.full_access and (bool(self.files) or profile.directory().is_dir())

    @cached_property
    def allows_retries(self) -> bool:
        return bool(self.value("approval_policy") != "never")

    def standing(self) -> Standing:
        for file in self.files:
            if file.unreadable:
                return Standing("unknown", f"{file.name} cannot be read, and may decide it")
            if file.faults:
                return Standing("off", f"{file.name} is invalid, so Codex does not start")
        for entry, why in self.stoppers():
            return Standing("off", f"Codex does not start: in {entry.file.name}, {why}", entry)
        if self.full_access and self.selection:
            return Standing("off", f"{self.selection.file.name} gives full access", self.selection)
        return Standing("on" if self.enabled else "not configured")

    @cached_property
    def accesses(self) -> list[Access]:
        return filesystem.accesses(self)

    @cached_property
    def read_only(self) -> bool:
        """Also under a profile that only adds the network, as stage 1's does."""
        is_writable = any(access.level == "write" for access in self.accesses)
        return self.lineage[-1] == keys.READ_ONLY and not is_writable

    @cached_property
    def hides_files(self) -> bool:
        return any(access.level in HIDING for access in self.accesses)

    def judge_path(self, path: str, writing: bool) -> Ruling:
        if self.full_access:
            return Ruling("allow", "commands have full access", self.selection)
        return filesystem.judge(self.accesses, path, writing)

    def judge_tool(self, path: str, writing: bool) -> None:
        """Codex holds its own tools to the same profile."""

    def credential_paths(self) -> dict[str, bool]:
        hidden = (access.path for access in self.accesses if access.level in HIDING)
        return {path: False for path in hidden if places.is_credential(path) and not has_glob(path)}

    @cached_property
    def _prefixes(self) -> dict[str, list[tuple[list[str], Entry]]]:
        """By decision. Each entry's value is its prefix as a pattern such as `git push *`."""
        found: dict[str, list[tuple[list[str], Entry]]] = {}
        for entry in self.rules(rules.PREFIX):
            choices = [[w] if isinstance(w, str) else w for w in entry.value["pattern"]]
            for words in islice(product(*choices), MAX_PREFIXES):
                named = entry.with_value(" ".join((*words, "*")))
                found.setdefault(entry.value["decision"], []).append((list(words), named))
        return found

    @cached_property
    def exclusions(self) -> list[Entry]:
        return [entry for _, entry in self._prefixes.get("allow", ())]

    @cached_property
    def allow_rules(self) -> list[Entry]:
        """To show. Codex saves a whole approved command as a rule, with any secret that it had."""
        commands = ((entry, entry.value.removesuffix(" *")) for entry in self.exclusions)
        return [entry.with_value(f"{redact_command(command)} *") for entry, command in commands]

    @cached_property
    def denied_commands(self) -> list[str]:
        return [entry.value for _, entry in self._prefixes.get("forbidden", ())]

    def _matching(self, decision: str, words: list[str]) -> Entry | None:
        known = self._prefixes.get(decision, ())
        return next((entry for prefix, entry in known if turns.begins(words, prefix)), None)

    def judge_part(self, part: Part, sandboxed: bool) -> Ruling:
        words = list(part.words)
        with suppress(ValueError):
            words = shlex.split(part.text)
        if entry := self._matching("forbidden", words):
            return Ruling("deny", "a rule forbids it", entry)
        if entry := self._matching("prompt", words):
            return Ruling(
                "ask" if self.allows_retries else "deny", "a rule has it need approval", entry
            )
        if entry := self._matching("allow", words):
            return Ruling("allow", "a rule allows it", entry)
        return Ruling("allow", "no rule matches, and most commands need no approval")

    def place(self, command: str) -> Placement:
        parts = list(turns.plain_parts(command))
        matched = [self._matching("allow", words) for words in parts]
        found = tuple(filter(None, matched))
        if not found:
            return Placement(False, "no allow rule matches it")
        if [] in parts:
            return Placement(False, "rules apply only to plain words, with no redirection", found)
        if None in matched:
            unmatched = " ".join(parts[matched.index(None)])
            return Placement(False, f"its part `{unmatched}` matches no allow rule", found)
        if self.hides_files:
            return Placement(False, "no rule takes a command out while paths are denied", found)
        return Placement(True, "it matches an allow rule", found)

    def can_match(self, exclusion: Entry) -> bool:
        return not self.hides_files

    def frees_approved(self) -> bool:
        return not self.hides_files

    def replacing(self, file: SettingsFile) -> "Policy":
        def is_replaced(other: SettingsFile) -> bool:
            if files.is_requirements(file):
                return files.is_requirements(other)
            if file.scope == "managed" or files.is_rules(file) or files.is_rules(other):
                return (other.scope, other.path.name) == (file.scope, file.path.name)
            return other.scope == file.scope

        kept = [other for other in self.files if other.path != file.path and not is_replaced(other)]
        return Policy([file, *kept], self.project, self.platform)
