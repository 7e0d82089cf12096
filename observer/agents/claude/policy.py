"""Claude Code's settings, as the policy that the rest of observer asks."""

from functools import cached_property

from collectors.shell import Part
from observer.agents.claude import commands, filesystem, keys, standing
from observer.agents.claude.model import Settings
from observer.agents.settings import Entry, Placement, Ruling, SettingsFile, Standing

AUTO_ALLOW = "sandbox.autoAllowBashIfSandboxed"


class ClaudePolicy(Settings):
    offline = False
    read_only = False
    has_proxy = True

    @cached_property
    def exclusions(self) -> list[Entry]:
        return commands.exclusions(self)

    @cached_property
    def denied_commands(self) -> list[str]:
        return [rule.argument or "*" for rule, _ in self.rules("deny", "Bash")]

    @cached_property
    def allows_retries(self) -> bool:
        return self.flag(keys.ESCAPE_HATCH, default=True)

    def standing(self) -> Standing:
        return standing.assess(self)

    def judge_path(self, path: str, writing: bool) -> Ruling:
        return filesystem.judge_write(self, path) if writing else filesystem.judge_read(self, path)

    def judge_tool(self, path: str, writing: bool) -> tuple[str, Ruling]:
        tool = "Edit" if writing else "Read"
        return tool, filesystem.judge_tool(self, tool, path)

    def judge_part(self, part: Part, sandboxed: bool) -> Ruling:
        ruling = commands.judge_part(self, part)
        if sandboxed and self.flag(AUTO_ALLOW) and ruling.verdict == "ask" and not ruling.entry:
            why = "no rule matches, and sandboxed commands need no approval"
            return Ruling("allow", why, self.setting(AUTO_ALLOW))
        return ruling

    def place(self, command: str) -> Placement:
        return commands.place(self, command)

    def can_match(self, exclusion: Entry) -> bool:
        return not commands.can_never_match(exclusion)

    def credential_paths(self) -> dict[str, bool]:
        return filesystem.credential_paths(self)

    def frees_approved(self) -> bool:
        return True

    def replacing(self, file: SettingsFile) -> "ClaudePolicy":
        # Only managed settings can be in several files.
        kept = [f for f in self.files if f.path != file.path]
        if file.scope != "managed":
            kept = [f for f in kept if f.scope != file.scope]
        return ClaudePolicy([file, *kept], self.project, self.platform)
