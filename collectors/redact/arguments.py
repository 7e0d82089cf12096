"""Give each word of a simple command its role, from left to right."""

from collections.abc import Callable
from functools import lru_cache

from msgspec import Struct, structs

from collectors.caching import pattern
from collectors.redact import vocabulary
from collectors.redact.programs import UNKNOWN, Role, Usage, usage_of
from collectors.redact.shapes import EMPTY, MASKS, is_plain, keep, role_of_value
from collectors.redact.text import HIDDEN

PROGRAM = rf"\d?[A-Za-z_@*][\w.+:@/*{MASKS}-]*|[./~{MASKS}][\w.+:@/~* {MASKS}-]*|:|\["
LONG_OPTION = r"(?s)(--?)(\d?[A-Za-z][A-Za-z\d_.:-]{0,60}(?:\*(?!\*))?)(?:(=)(.*))?"
EVIDENT_OPTION = r"-[A-Za-z]|--[a-z]+(?:-[a-z]+)*(?:=.*)?"
ASSIGNMENT = r"[A-Za-z_]\w*\+?="
RUNS = (Role.COMMAND, Role.REREAD, Role.ENTRY)
UNTRUSTED = (Role.ANY, Role.OPAQUE, Role.SECRET)
# As an argument of `ssh` or `find`, each ends the command that is being run.
SEPARATORS = (";", "+", "&&", "||", "|", "&")
# After one of these subcommands, any option or common word may hold the secret.
LOGINS = ("login", "passwd", "password", "publish", "token")
LOGIN = Usage("login", (Role.OPAQUE,), {})
START = Usage("", (Role.COMMAND,), {})


class Arguments(Struct, eq=False):
    """A point in a simple command. No word's role depends on a later one.

    Equal points are one object, which never changes, so what a word keeps there can be remembered.
    """

    _redact_script: Callable[[str], str]
    _usage: Usage = START
    _operands: tuple[Role, ...] = START.operands
    # The role of the next word, if the last one was an option that may take it.
    _pending: Role | None = None
    _options_ended: bool = True
    # An unknown option may have taken a word too many, or too few.
    _unsure: bool = False

    def read(self, word: str) -> tuple[str, "Arguments"]:
        """What the word keeps, and the point after it."""
        moving = structs.replace(self)
        kept = moving._keep(word)
        return kept, _shared(*structs.astuple(moving))

    def _begin(self, usage: Usage) -> None:
        self._usage, self._operands = usage, usage.operands
        self._pending, self._options_ended, self._unsure = None, False, False

    def _keep(self, word: str) -> str:
        pending, self._pending = self._pending, None
        if word in SEPARATORS:
            self._begin(UNKNOWN)
            return word
        if word.startswith("-") and len(word) > 1 and not self._options_ended:
            if pending is Role.SECRET and not pattern(EVIDENT_OPTION).fullmatch(word):
                return HIDDEN
            return self._option(word)
        if pending is None:
            return self._operand(word)
        if pending is Role.ANY and self._operands[0] in RUNS and _usage_of_program(word):
            return self._program(word, Role.ENTRY)
        if pending in UNTRUSTED:
            self._unsure = True
        return self._value(word, pending)

    def _value(self, word: str, role: Role) -> str:
        if role in RUNS:
            return self._program(word, role)
        if role is Role.SCRIPT:
            self._unsure = True
            return self._redact_script(word)
        return keep(word, role)

    def _operand(self, word: str) -> str:
        role = self._operands[0]
        if role in RUNS:
            return self._program(word, Role.ENTRY if self._unsure else role)
        if role is Role.WORD and (subcommand := usage_of(f"{self._usage.name} {word}")):
            self._begin(subcommand)
            return word
        if self._unsure and role in (Role.WORD, Role.NAME) and self._operands[-1] is not role:
            role = Role.ANY
        self._operands = self._operands[1:] or self._operands
        if word in LOGINS and role in (Role.WORD, Role.ANY):
            self._begin(LOGIN)
        return self._value(word, role)

    def _program(self, word: str, role: Role) -> str:
        if role is Role.REREAD and pattern(r"[\s;&|<>]").search(word):
            self._begin(UNKNOWN)
            return self._redact_script(word)
        if pattern(ASSIGNMENT).match(word):
            return keep(word, Role.OPAQUE if role is Role.ENTRY else Role.VARIABLE)
        # The dot in `go run .` is a directory, and not the shell's `source`.
        is_directory = word == "." and self._usage is not START
        usage = None if is_directory else _usage_of_program(word)
        self._begin(usage or UNKNOWN)
        if usage and "/" not in word:
            return word
        if role is not Role.ENTRY and pattern(PROGRAM).fullmatch(word):
            return keep(word, Role.NAME)
        return keep(word, Role.ANY)

    def _option(self, word: str) -> str:
        if word == "--":
            if self._passes_on():
                self._begin(UNKNOWN)
            else:
                self._options_ended = True
            return word
        found = pattern(LONG_OPTION).fullmatch(word)
        if found and self._is_long(found[1], found[2]):
            return self._long_option(*found.groups(""))
        if not word.startswith("--"):
            return self._short_options(word)
        self._pending = Role.OPAQUE
        return f"--{HIDDEN}"

    def _passes_on(self) -> bool:
        """Whether what follows `--` may be meant for a program that we know nothing about."""
        if self._operands[-1] is Role.ANY:
            return True
        takes_names = set(self._operands) <= {Role.WORD, Role.NAME}
        return takes_names and "--" not in self._usage.options

    def _is_long(self, dashes: str, name: str) -> bool:
        if dashes == "--":
            return is_plain(name)
        if "-word" in self._usage.options:
            return name.islower() and is_plain(name)
        return self._usage is UNKNOWN and name in vocabulary.COMMON

    def _long_option(self, dashes: str, name: str, equals: str, value: str) -> str:
        role = self._usage.options.get(f"--{name}", _role_of_long_option(name))
        if equals:
            return dashes + name + equals + self._value(value, role or Role.ANY)
        self._pending = role
        return dashes + name

    def _short_options(self, word: str) -> str:
        options = self._usage.options
        if "-*" in options:
            return word if pattern(r"-[A-Za-z\d]{1,7}").fullmatch(word) else self._attached(word)
        if pattern(r"-\d{1,3}").fullmatch(word):
            return word
        for end, letter in enumerate(word[1:9], 2):
            role = options.get(f"-{letter}", Role.OPAQUE)
            if role is None:
                continue
            if f"-{letter}" not in options:
                if not (letter.isascii() and letter.isalpha()):
                    return word[: end - 1] + HIDDEN
                if pattern("[A-Za-z]{1,2}").fullmatch(word, end):
                    end = len(word)
            if end == len(word):
                self._pending = role
                return word
            if role is Role.SETTING and letter == "D" and "=" not in word:
                role = Role.NAME
            if word[end] == "=":
                end += 1
            return word[:end] + self._value(word[end:], role)
        return word if len(word) <= 9 else f"-{HIDDEN}"

    def _attached(self, word: str) -> str:
        """A delimiter, or a path."""
        if pattern(r"-[A-Za-z](?:\W|[\d,.-]{1,7})").fullmatch(word):
            return word
        if word[1].isalpha() and not pattern(EMPTY).fullmatch(word[1:]):
            return word[:2] + keep(word[2:], Role.OPAQUE)
        return f"-{HIDDEN}"


_shared = lru_cache(maxsize=4096)(Arguments)


@lru_cache(maxsize=1024)
def _usage_of_program(word: str) -> Usage | None:
    """`./install` is not the system's `install`, but `.venv/bin/pip3` is `pip`."""
    name = pattern(r".*bin/").sub("", word, 1) if len(word) < 300 else ""
    if " " in name:
        return None
    return usage_of(name) or usage_of(pattern(r"(?<=[a-z])[23](?:\.\d\d?)?$").sub("", name))


@lru_cache(maxsize=1024)
def _role_of_long_option(name: str) -> Role | None:
    if name in vocabulary.FLAGS or name.startswith("no-"):
        return None
    if name in vocabulary.NAMING:
        return Role.NAME
    if name in vocabulary.ADDRESSING:
        return Role.ADDRESS
    if name in vocabulary.SETTING:
        return Role.SETTING
    if name == "header":
        return Role.HEADER
    return role_of_value(name)
