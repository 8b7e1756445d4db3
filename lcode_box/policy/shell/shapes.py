"""A command reduced to what it means, so that a deny holds whatever the order and spelling of its options."""

import posixpath
import re
from fnmatch import fnmatchcase
from typing import NamedTuple

from msgspec import Struct

from lcode_box.policy.shell.options import VALUED, Arguments, abbreviates, names, split
from lcode_box.policy.shell.words import UNKNOWN, Word, Words, exactly, family

_SYNONYMS = {
    scope: [group.split() for group in groups.split(",")]
    for scopes, groups in {
        "git push": "-f --force, -d --delete, -u --set-upstream, -n --dry-run",
        "git commit": "-n --no-verify, -a --all, -m --message",
        "git branch,git tag": "-d --delete, -f --force, -m --move",
        "git add": "-f --force, -A --all",
        "git rebase": "-i --interactive",
        "git clean,git checkout,git switch,git rm,mv,ln": "-f --force",
        "rm,cp": "-r -R --recursive, -f --force",
        "chmod,chown,chgrp": "-R --recursive",
        "sed": "-i --in-place",
        "curl": "-X --request, -d --data, -k --insecure, -T --upload-file, -o --output",
        "npm": "-g --global",
        "kubectl": "-n --namespace",
    }.items()
    for scope in scopes.split(",")
}
_SHORTHANDS = {("git branch", "-D"): ("-d", "-f"), ("git branch", "-M"): ("-m", "-f")}
_VERBS = {"npm": {"i": "install", "add": "install", "rm": "uninstall", "run-script": "run", "t": "test"}}
# Their options are words with one dash, not bundles of letters.
_ONE_DASH = names("find java go gcc g++ cc clang terraform tofu openssl ffmpeg")
# Their operands are a list of things, not a path of subcommands.
_LISTS = names("rm rmdir cp mv cat chmod chown kill pkill killall curl wget ssh scp rsync dd tee")
_LISTING_VERBS = names("push add install rm")


class _Operand(NamedTuple):
    word: Word
    after: str
    """The option just before it, whose value it may be."""


def canonical(words: Words) -> Words:
    """The program by its family name, and `git-push` as `git push`."""
    name = family(words[0].text)
    head = ("git", name[4:]) if name.startswith("git-") else (name,)
    return (*exactly(head), *words[1:])


def _read(words: Words) -> tuple[str, Arguments]:
    """The program with git's subcommand, and the arguments."""
    name = words[0].text
    found = split(words[1:], VALUED.get(name, ()), stop=name == "git")
    if name == "git" and found.operands:
        name = f"git {found.operands[0].text}"
        rest = split(tuple(found.operands[1:]), VALUED.get(name, ()))
        follows = {index + 1: option for index, option in rest.follows.items()}
        operands = found.operands[:1] + rest.operands
        found = Arguments(found.options + rest.options, operands, follows, found.vague or rest.vague)
    elif found.operands and (verb := _VERBS.get(name, {}).get(found.operands[0].text)):
        found.operands[0] = Word(verb)
    return name, found


class Shape:
    """One command, prepared for matching against many patterns."""

    def __init__(self, words: Words) -> None:
        words = canonical(words)
        self.program = words[0].text
        self.text = " ".join(word.text for word in words)
        self._scope, found = _read(words)
        self.vague = found.vague
        self.operands = [_Operand(word, found.follows.get(i, "")) for i, word in enumerate(found.operands)]
        given = set() if self.program in _ONE_DASH else {option.name for option in found.options}
        if self._scope == "git push":
            refspecs = [word.text for word in found.operands[1:]]
            given |= {"-f" for refspec in refspecs if refspec.startswith("+")}
            given |= {"-d" for refspec in refspecs if re.match(r"\+?:.", refspec)}
            given |= {"-f"} if found.has("--mirror") else set()
        self.options = {same for name in given for same in self._meanings(name)}
        self.options |= {spelled.partition("=")[0] for spelled in {option.spelled for option in found.options}}
        valued = [(option.name, option.value) for option in found.options if option.value]
        valued += [(after, word) for word, after in self.operands if after]
        self.values = [(same, value) for name, value in valued for same in self._meanings(name)]

    def _meanings(self, option: str) -> list[str]:
        meanings = list(_SHORTHANDS.get((self._scope, option), (option,)))
        for group in _SYNONYMS.get(self._scope, ()):
            if any(abbreviates(given, name) for given in meanings for name in group):
                meanings += group
        return meanings

    def spellings(self, word: Word) -> set[str]:
        found = {word.text, posixpath.normpath(word.text or " ")}
        if self._scope == "git push":
            found.add(word.text.lstrip("+").rpartition(":")[2].removeprefix("refs/heads/"))
        return found


class Outline(Struct, frozen=True):
    """What a deny or ask pattern requires of a shape. Its texts are `fnmatch` patterns."""

    options: tuple[str, ...]
    values: tuple[tuple[str, str], ...]
    operands: tuple[_Operand, ...]

    @classmethod
    def of(cls, words: Words) -> "Outline":
        scope, found = _read(words)
        options, values = [], []
        for name, value, spelled in found.options:
            letters = spelled[1:].rstrip("*")
            is_bundle = len(letters) <= 4 and letters.isalnum() and len(set(letters)) == len(letters)
            if not name.startswith("--") and (words[0].text in _ONE_DASH or not (is_bundle or value)):
                options.append(spelled.partition("=")[0])
            elif name != "-*":
                options += _SHORTHANDS.get((scope, name), (name,))
                values += [(name, value.text)] if value and value.text not in ("", "*") else []
        operands = tuple(_Operand(word, found.follows.get(i, "")) for i, word in enumerate(found.operands))
        return cls(tuple(dict.fromkeys(options)), tuple(values), operands)

    def needle(self, program: str) -> str:
        """Some text that each command that fits holds as it is written, unless an expansion supplies it."""
        texts = [program, *(word.text for word, _ in self.operands[program in _VERBS :])]
        runs = [run for text in texts for run in re.split(r"\[[^]]*\]|[*/.]", text) if run]
        return runs[-1] if runs else ""

    def fits(self, shape: Shape, perhaps: bool) -> bool:
        """With `perhaps`, an expansion counts as whatever would make it fit."""
        if not self._operands_fit(shape, perhaps):
            return False
        if perhaps and shape.vague:
            return True
        return all(
            any(fnmatchcase(given, wanted) or abbreviates(given, wanted.rstrip("*")) for given in shape.options)
            for wanted in self.options
        ) and all(_has_value(shape, option, value, perhaps) for option, value in self.values)

    def _operands_fit(self, shape: Shape, perhaps: bool) -> bool:
        is_list = shape.program in _LISTS
        position, anywhere = 0, is_list
        for wanted, after in self.operands:
            if wanted.text == "*":
                anywhere = True
                continue
            if after and _has_value(shape, after, wanted.text, False):
                continue
            for index in range(position, len(shape.operands)):
                word, follows = shape.operands[index]
                if _same(shape, word, wanted.text, perhaps):
                    position = index + (not word.many)
                    break
                # cargo takes `+toolchain` before its subcommand.
                if not (anywhere or follows or word.text.startswith("+")):
                    return False
            else:
                return False
            anywhere = is_list = is_list or wanted.text in _LISTING_VERBS
        return True


def _has_value(shape: Shape, option: str, wanted: str, perhaps: bool) -> bool:
    return any(abbreviates(name, option) and _same(shape, word, wanted, perhaps) for name, word in shape.values)


def _same(shape: Shape, word: Word, wanted: str, perhaps: bool) -> bool:
    if perhaps and not word.known:
        start = re.split(r"[\0*?\[]", word.text.removeprefix("./").removeprefix("." + UNKNOWN), maxsplit=1)[0]
        wanted_start = re.split(r"[*?\[]", wanted.removeprefix("./"), maxsplit=1)[0]
        return word.splits or start.startswith(wanted_start) or wanted_start.startswith(start)
    tidy = wanted.removeprefix("./").rstrip("/") or wanted
    return any(fnmatchcase(text, wanted) or fnmatchcase(text, tidy) for text in shape.spellings(word))
