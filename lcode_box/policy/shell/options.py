"""Arguments split into options and operands, the way getopt does it."""

from collections.abc import Collection
from typing import NamedTuple

from msgspec import Struct

from lcode_box.policy.shell.words import Word, Words

# Each is the start of a longer option too, and means only itself.
_WHOLE = frozenset(("--force", "--text", "--filter", "--all", "--hard", "--prune"))


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_GREP = """-e -f -m -A -B -C --regexp --file --max-count --after-context --before-context --context"""
VALUED = {
    program: names(options)
    for programs, options in {
        "git": "-C -c --git-dir --work-tree --namespace --config-env --attr-source",
        "git commit": "-m -F -C -c -t --message --file --author --date --fixup --squash --trailer",
        "git push": "-o --push-option --repo --receive-pack --exec",
        "git clean": "-e --exclude",
        "git checkout,git switch": "-b -B -c -C --orphan",
        "git tag,git merge,git stash": "-m -F --message",
        "grep,egrep,fgrep": f"{_GREP} -d -D --include --exclude --exclude-dir",
        "rg": f"{_GREP} -g -t -T -r -j -M -E --glob --iglob --type --type-not --replace --max-depth",
        "head,tail": "-n -c --lines --bytes",
        "cut": "-d -f -c -b",
        "sort": "-k -t -o -S -T",
        "uniq": "-f -s -w",
        "xxd": "-l -s -c -g",
        "sed": "-e -f --expression --file",
        "awk,gawk,mawk": "-F -v -f",
        "diff": "-x -I --exclude",
        "cp,mv,ln": "-t -S --target-directory --suffix",
        "touch,truncate,mkdir": "-r -s -d -t --reference --size --date",
        "curl": "-X -H -d -o -u -T -F --request --header --data --output",
    }.items()
    for program in programs.split(",")
}
"""The options that take a value, by program or subcommand. Only git's own list is complete."""


class Option(NamedTuple):
    name: str
    value: Word | None
    spelled: str
    """The whole word: `-rf` for the `-r` in it."""


class Arguments(Struct):
    options: list[Option] = []
    operands: list[Word] = []
    follows: dict[int, str] = {}
    """By an operand's index, the option just before it, whose value it may be."""
    vague: bool = False
    """An expansion may add options."""

    def has(self, *wanted: str) -> bool:
        return any(option.name in wanted for option in self.options)

    def values(self, *wanted: str) -> list[Word]:
        return [option.value for option in self.options if option.name in wanted and option.value]

    def only(self, *allowed: Collection[str]) -> bool:
        return not self.vague and all(any(o.name in group for group in allowed) for o in self.options)


def split(words: Words, valued: Collection[str] = (), stop: bool = False) -> Arguments:
    """With `stop`, the first operand ends the options, as it does for programs that run another."""
    found = Arguments()
    rest = iter(words)
    before = ""
    for word in rest:
        if word.text == "--":
            found.operands += rest
        elif word.text.startswith("-") and word.text != "-":
            options = _options(word, valued)
            name, value, _ = options[-1]
            found.vague |= word.may_hide_option and (value is None or word.many or name not in valued)
            if value is None and name in valued:
                value = next(rest, Word(""))
                found.vague |= value.many
                options[-1] = Option(name, value, word.text)
            found.options += options
            before = name if value is None else ""
        else:
            found.vague |= word.may_hide_option
            if before:
                found.follows[len(found.operands)], before = before, ""
            found.operands.append(word)
            if stop:
                found.operands += rest
    return found


def abbreviates(given: str, option: str) -> bool:
    """Whether a program would take `given` for `option`."""
    return given == option or (
        given[:2] == "--" and given[2:] != "" and given not in _WHOLE and option.startswith(given)
    )


def _options(word: Word, valued: Collection[str]) -> list[Option]:
    text = word.text
    if text.startswith("--"):
        name, equals, value = text.partition("=")
        return [Option(name, word._replace(text=value) if equals else None, text)]
    options = []
    for index, letter in enumerate(text[1:], 2):
        attached = text[index:] if "-" + letter in valued else ""
        options.append(Option("-" + letter, word._replace(text=attached) if attached else None, text))
        if attached:
            break
    return options
