"""Programs that run another program, and what it is that they run."""

import re
from collections.abc import Callable

from msgspec import Struct

from lcode_box.policy.shell.options import VALUED, Arguments, names, split
from lcode_box.policy.shell.words import UNKNOWN, Word, Words, family, program_name

SHELLS = names("bash sh dash ash zsh ksh fish")
INTERPRETERS = SHELLS | names("python node perl ruby busybox")


class Wrapped(Struct):
    commands: list[Words] = []
    scripts: list[Word] = []
    clear: bool = False
    """The wrapper adds nothing that matters, so the verdict is that on what it runs. Otherwise an allow
    must name the wrapper, and what it runs is only searched for denies."""
    own: Words = ()
    """What a clear wrapper does besides, as a command of its own."""
    assignments: list[Word] = []
    folder: Word | None = None
    reads_script: bool = False
    """A shell that takes its commands from stdin."""


# For each: options without a value that change nothing of note, options with a value, operands to skip.
_CLEAR = {
    "timeout": ("-v --verbose --foreground --preserve-status", "-k -s --kill-after --signal", 1),
    "nice": ("-0 -1 -2 -3 -4 -5 -6 -7 -8 -9", "-n --adjustment", 0),
    "ionice": ("-t", "-c -n --class --classdata", 0),
    "stdbuf": ("", "-i -o -e --input --output --error", 0),
    "time": ("-p -v --verbose --portability", "-f --format", 0),
    "setsid": ("-f -w --fork --wait", "", 0),
    "nohup": ("", "", 0),
    "command": ("-p", "", 0),
    "builtin": ("", "", 0),
    "exec": ("", "", 0),
}
_OPAQUE = {
    "time": ("-o --output", 0),
    "exec": ("-a", 0),
    "sudo": ("-u -g -h -p -C -D -R -T -U --user --group --chdir", 0),
    "doas": ("-u -C", 0),
    "chroot": ("", 1),
    "taskset": ("", 1),
    "chrt": ("", 1),
    "flock": ("-w -E --timeout", 1),
    "strace": ("-e -o -p -s -E", 0),
    "xvfb-run": ("-s -n -e -f", 0),
    "npx": ("-p --package", 0),
    "uvx": ("--from --with --python -p", 0),
    **dict.fromkeys(("busybox", "unshare", "unbuffer", "chronic", "fakeroot", "valgrind", "bunx"), ("", 0)),
}
_RUNNERS = {
    **dict.fromkeys(("uv", "poetry", "pipenv", "pdm", "hatch", "pipx", "conda", "pixi"), "run"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bundle", "mise"), "exec"),
}
_RUNNER_VALUED = names("-n -p --name --python --with --project --directory --package --group --extra")
_ENV_VALUED = names("-u -C -S --unset --chdir --split-string")
_XARGS_FLAGS = names("-0 -r -t -x --null --no-run-if-empty --verbose")
_XARGS_VALUED = names("-n -L -P -s -d -E -I -a --max-args --max-procs --delimiter --arg-file")
_SHELL_FLAGS = names("-c -e -u -x -v -f -o --norc --noprofile")
_FIND_ACTIONS = names("-exec -execdir -ok -okdir")
FIND_WRITES = names("-delete -fprint -fprint0 -fprintf -fls -files0-from") | _FIND_ACTIONS
SHELL_SETTINGS = names("pipefail errexit nounset xtrace verbose noglob")
# The image's `sh` may be dash, which reads these differently.
_BASH_ONLY = re.compile(r"\$['\"]|&>|\[\[|\+=|\btime\b")


def unwrap(words: Words) -> Wrapped | None:
    name = family(words[0].text)
    wrapped: Wrapped | None
    if name in _SPECIAL:
        wrapped = _SPECIAL[name](name, words[1:])
    elif name in _CLEAR or name in _OPAQUE:
        wrapped = _plain(name, words[1:])
    elif name in _RUNNERS and words[1:2] == (Word(_RUNNERS[name]),):
        wrapped = Wrapped([tuple(split(words[2:], _RUNNER_VALUED, stop=True).operands)])
    else:
        return None
    if wrapped is None or not (any(wrapped.commands) or wrapped.scripts or wrapped.reads_script):
        return None
    wrapped.clear &= program_name(words[0].text) == name
    return wrapped


def interpreted(words: Words) -> Words:
    """The script or module that an interpreter is given, with its arguments."""
    name = family(words[0].text)
    if name not in INTERPRETERS:
        return ()
    for index, word in enumerate(words[1:], 1):
        if name == "python" and (module := re.fullmatch(r"-[A-Za-ln-z]*m(.*)", word.text)):
            return ((Word(module[1]),) if module[1] else ()) + words[index + 1 :]
        if re.fullmatch(r"-[a-zA-Z]*c" if name in SHELLS or name == "python" else r"-[a-z]*e|-p", word.text):
            break
        if not word.text.startswith("-") and words[index - 1].text not in ("-W", "-X", "-o"):
            return words[index:]
    return ()


def _plain(name: str, words: Words) -> Wrapped | None:
    flags, valued, skipped = _CLEAR.get(name, ("", "", 0))
    other_valued, skipped = _OPAQUE.get(name, ("", skipped))
    found = split(words, names(f"{valued} {other_valued}"), stop=True)
    if name == "command" and found.has("-v", "-V"):
        return None
    operands = found.operands[skipped:]
    if operands[:1] == [Word("-c")]:
        return Wrapped(scripts=operands[1:2])
    clear = name in _CLEAR and found.only(names(flags), names(valued))
    clear &= all(word.known for word in found.operands[:skipped])
    return _with_assignments(operands, False) if name == "sudo" else Wrapped([tuple(operands)], clear=clear)


def _with_assignments(operands: list[Word], clear: bool) -> Wrapped:
    count = next((i for i, word in enumerate(operands) if "=" not in word.text), len(operands))
    clear &= not any(word.many for word in operands[:count])
    return Wrapped([tuple(operands[count:])], clear=clear, assignments=operands[:count])


def _env(name: str, words: Words) -> Wrapped:
    found = split(words, _ENV_VALUED, stop=True)
    if scripts := found.values("-S", "--split-string"):
        return Wrapped(scripts=[_joined([*scripts, *found.operands])])
    emptied = found.operands[:1] == [Word("-")]
    wrapped = _with_assignments(found.operands[emptied:], found.only(("-C", "--chdir")) and not emptied)
    if folders := found.values("-C", "--chdir"):
        # Unlike `cd`, it follows links before it goes up.
        wrapped.folder = Word(UNKNOWN) if ".." in folders[-1].text else folders[-1]
    return wrapped


def _xargs(name: str, words: Words) -> Wrapped:
    found = split(words, _XARGS_VALUED, stop=True)
    command = tuple(found.operands) or (Word("echo"),)
    marks = found.values("-I") or ([Word("{}")] if found.has("-i", "--replace") else [])
    if marks:
        command = tuple(word._replace(text=word.text.replace(marks[-1].text, UNKNOWN)) for word in command)
    else:
        command += (Word(UNKNOWN, splits=True),)
    # With -n or -L, xargs may drop its -I and append after all.
    sound = all(mark.known and mark.text for mark in marks) and not (marks and found.has("-n", "-L", "--max-args"))
    return Wrapped([command], clear=sound and found.only(_XARGS_FLAGS, _XARGS_VALUED))


def _find(name: str, words: Words) -> Wrapped:
    wrapped = Wrapped(clear=not any(word.may_hide_option or word.many for word in words))
    own = [Word(name)]
    rest = iter(words)
    for word in rest:
        if word.text not in _FIND_ACTIONS:
            own.append(word)
            continue
        if word.text.endswith("dir"):
            wrapped.folder = Word(UNKNOWN)
        command: list[Word] = []
        for argument in rest:
            if argument.text == ";" or (argument.text == "+" and command[-1:] == [Word("{}")]):
                break
            # In `-name -exec ... -delete` the words up to the `;` are find's own.
            wrapped.clear &= argument.text not in FIND_WRITES
            command.append(argument)
        wrapped.commands.append(tuple(map(_found_file, command)))
    wrapped.own = tuple(own)
    return wrapped


def _found_file(word: Word) -> Word:
    """A found path never starts with a dash."""
    if word.text == "{}":
        return Word(f".{UNKNOWN}", glob=True)
    return word._replace(text=word.text.replace("{}", f".{UNKNOWN}"))


def _shell(name: str, words: Words) -> Wrapped:
    found = split(words, ("-o", "-O", "--rcfile", "--init-file"), stop=True)
    if not found.has("-c"):
        return Wrapped([interpreted((Word(name), *words))], reads_script=not found.operands or found.has("-s"))
    scripts = found.operands[:1]
    clear = found.only(_SHELL_FLAGS) and _has_plain_settings(found)
    clear &= not any(script.text.startswith(("+", "-")) for script in scripts)
    same_syntax = name == "bash" or (name in ("sh", "dash") and not any(_BASH_ONLY.search(s.text) for s in scripts))
    return Wrapped(scripts=scripts, clear=clear and same_syntax)


def _has_plain_settings(found: Arguments) -> bool:
    """Bash takes the value of `-o` from the next word even in the middle of a bundle."""
    settings = (option for option in found.options if option.name == "-o")
    return all(value and value.text in SHELL_SETTINGS and spelled.endswith("o") for _, value, spelled in settings)


def _eval(name: str, words: Words) -> Wrapped:
    words = words[1:] if words[:1] == (Word("--"),) else words
    return Wrapped(scripts=[_joined(list(words))], clear=True)


def _script_in_argument(name: str, words: Words) -> Wrapped:
    if name == "watch":
        return Wrapped(scripts=[_joined(split(words, ("-n", "--interval"), stop=True).operands)])
    if name == "trap":
        return Wrapped(scripts=split(words, stop=True).operands[:1])
    if name == "alias":
        return Wrapped(scripts=[Word(word.text.partition("=")[2]) for word in words])
    return Wrapped(scripts=split(words, ("-c", "--command")).values("-c", "--command"))


def _git(name: str, words: Words) -> Wrapped:
    found = split(words, VALUED["git"], stop=True)
    rest = tuple(found.operands[1:])
    subcommand = found.operands[0].text if found.operands else ""
    wrapped = Wrapped()
    aliases = []
    for setting in found.values("-c"):
        key, _, value = setting.text.partition("=")
        if key.lower() == f"alias.{subcommand.lower()}":
            aliases.append(Word(value[1:] if value.startswith("!") else f"git {value}"))
        elif re.search(r"(?i)pager|editor|command|fsmonitor|external", key):
            wrapped.scripts.append(Word(value))
    wrapped.scripts += [*aliases[:-1], _joined([aliases[-1], *rest])] if aliases else []  # Git takes the last.
    if subcommand == "rebase":
        wrapped.scripts += split(rest, ("-x", "--exec")).values("-x", "--exec")
    elif (subcommand, rest[:1]) in (("submodule", (Word("foreach"),)), ("bisect", (Word("run"),))):
        wrapped.scripts.append(_joined(split(rest[1:], stop=True).operands))
    return wrapped


def _joined(words: list[Word]) -> Word:
    return Word(" ".join(word.text for word in words), glob=any(word.many or word.home for word in words))


_SPECIAL: dict[str, Callable[[str, Words], Wrapped]] = {
    **dict.fromkeys(("python", "node", "perl", "ruby"), lambda n, words: Wrapped([interpreted((Word(n), *words))])),
    **dict.fromkeys(("source", "."), lambda _, words: Wrapped([words])),
    **dict.fromkeys(("watch", "trap", "alias", "su", "script"), _script_in_argument),
    **dict.fromkeys(SHELLS, _shell),
    "env": _env,
    "xargs": _xargs,
    "find": _find,
    "eval": _eval,
    "git": _git,
}
