"""The commands that only read. Each is listed, and so is what would make it write or run something."""

import re
from collections.abc import Callable
from itertools import pairwise

from lcode_box.policy.shell.options import VALUED, abbreviates, names, split
from lcode_box.policy.shell.variables import is_harmless
from lcode_box.policy.shell.words import Word, Words, family, program_name
from lcode_box.policy.shell.wrappers import FIND_WRITES, SHELL_SETTINGS

PRINTERS = names("""
    cat tac head tail nl wc cut paste join comm cmp column rev fold fmt expand unexpand od hexdump strings
    base32 base64 cksum md5sum sha1sum sha224sum sha256sum sha384sum sha512sum b2sum grep egrep fgrep jq
""")
"""Programs that read the files they are given, and have no option to do more."""

_ALWAYS = PRINTERS | names("""
    ls stat du df basename dirname realpath readlink pwd which type echo tr seq expr sleep true false :
    whoami id groups uname arch nproc printenv locale getconf ps pgrep free uptime
    cd pushd popd dirs exit break continue shift
""")
_UNLESS = {
    "sort": names("-o -T --output --compress-program --temporary-directory"),
    "rg": names("-z --pre --hostname-bin --search-zip"),
    "fd": names("-x -X -l --exec --exec-batch --list-details"),
    "tree": names("-o -R"),
    "file": names("-C -z -Z --compile --uncompress --uncompress-noreport"),
    "diff": names("-l --paginate"),
    "date": names("-s --set"),
    "wait": names("-p"),
}
_TELLS_VERSION = names("python node git gcc g++ cc clang make cmake bash ruby perl")
_NEVER_VALUED = names("--stat --cached --staged --name-only --name-status --oneline --short -p")

_GIT_GLOBALS = names("-C -P --no-pager --no-optional-locks --literal-pathspecs --no-replace-objects")
_GIT_READS = names("""
    status log show diff blame annotate shortlog whatchanged describe grep cherry range-diff show-branch
    rev-parse rev-list ls-files ls-tree cat-file merge-base name-rev show-ref for-each-ref diff-tree
    diff-files diff-index count-objects check-ignore check-attr check-ref-format version
""")
_GIT_UNLESS = names("--output --ext-diff --textconv --filters --open-files-in-pager --show-signature --help")
_GIT_VERBS = {
    "stash": ("list", "show"),
    "worktree": ("list",),
    "remote": ("", "get-url"),
    "reflog": ("", "show", "list", "HEAD"),
    "notes": ("", "list", "show"),
}
_GIT_LISTS = names("-l --list --contains --no-contains --merged --no-merged --points-at")
_GIT_LIST_STYLES = {
    "branch": names("-a -r -v -i --all --remotes --verbose --show-current --sort --format --color --no-color"),
    "tag": names("-n -i --sort --format --color"),
}
_GIT_CONFIG_READS = names("-l --list --get --get-all --get-regexp")
_GIT_CONFIG_STYLES = names("-z --global --local --system --show-origin --show-scope --name-only --bool --int")

_SED_FLAGS = names("-n -E -r -s -u -z -e --quiet --silent --regexp-extended --null-data --expression")
_SED_CLOSED = r"\[\^?+\]?+(?>\[:\w+:\]|\\[a-z]|(?!{0})[^][\\\n])*+\]"
# Seds disagree about a delimiter between brackets, so such a script does not count as reading.
_SED_REGEX = rf"(?>\\.|{_SED_CLOSED}|(?!{{0}})[^[\\\n])*+"
_SED_ADDRESS = rf"(?:[0-9]++(?:~[0-9]++)?|\$|\+[0-9]++|/{_SED_REGEX.format('/')}/I?)"
_SED_SCRIPT = rf"""(?x)
    (?> [\s;}}]*+ (?:{_SED_ADDRESS}(?:,{_SED_ADDRESS})?)? [ !]*+
        (?: \{{ | (?: [pPdDqQnNgGhHxl=]
                    | s(?P<d>[/|,@:%]|\#) {_SED_REGEX.format("(?P=d)")} (?P=d)
                        (?>\\.|(?!(?P=d))[^\\\n])*+ (?P=d) [gpiI0-9]*+
                  ) [ ]*+ (?=[;}}\n]|\Z) )
    )*+ [\s;}}]*+"""
_AWK_ACTS = re.compile(r"system|getline|extension|@|\\\n|\|")


def only_reads(words: Words) -> bool:
    name, arguments = program_name(words[0].text), words[1:]
    if name in _ALWAYS:
        return True
    if arguments == (Word("--version"),) and "/" not in name and family(name) in _TELLS_VERSION:
        return True
    if name in _UNLESS:
        return _lacks(arguments, _UNLESS[name])
    return name in _SPECIAL and _SPECIAL[name](arguments)


def git_subcommand(arguments: Words) -> Words:
    """git's arguments from the subcommand on, or nothing if an option before it changes what git runs."""
    found = split(arguments, VALUED["git"], stop=True)
    return tuple(found.operands) if found.only(_GIT_GLOBALS) else ()


def _lacks(arguments: Words, refused: frozenset[str]) -> bool:
    """Any word that looks like a refused option counts, since it is not known which options take a value."""
    ended = False
    for before, word in pairwise((Word(""), *arguments)):
        if word.text == "--":
            is_value = before.text.startswith("-") and "=" not in before.text
            ended |= not is_value or before.text in _NEVER_VALUED
        elif not ended and word.may_hide_option:
            return False
        elif not ended and word.text.startswith("-"):
            given = {option.name for option in split((word,)).options}
            if any(abbreviates(name, option) for name in given for option in refused):
                return False
    return True


def _git(arguments: Words) -> bool:
    words = git_subcommand(arguments)
    if not words:
        return False
    subcommand, rest = words[0].text, words[1:]
    if subcommand in _GIT_READS:
        return _lacks(rest, _GIT_UNLESS | {"-O"} if subcommand == "grep" else _GIT_UNLESS)
    # Options that take a value count only as `--name=value`: `--sort -l x` would create x.
    found = split(rest)
    if any(option.name in ("--sort", "--format") and option.value is None for option in found.options):
        return False
    if subcommand in _GIT_LIST_STYLES:
        return found.only(_GIT_LISTS, _GIT_LIST_STYLES[subcommand]) and (not found.operands or found.has(*_GIT_LISTS))
    verb = found.operands[0].text if found.operands else ""
    if subcommand == "config":
        # After the key, even a word with a dash is a value to set.
        one_key = found.operands == list(rest[-1:]) and "." in verb and rest[-1].known
        asks = one_key or verb in ("get", "list") or (bool(rest) and rest[0].text in _GIT_CONFIG_READS)
        asks |= not found.operands and found.has(*_GIT_CONFIG_READS)
        return asks and found.only(_GIT_CONFIG_READS, _GIT_CONFIG_STYLES)
    # `git stash -m list` is a push.
    verb_first = not verb or rest[0].text == verb
    return verb in _GIT_VERBS.get(subcommand, ()) and verb_first and _lacks(rest, _GIT_UNLESS)


def _sed(arguments: Words) -> bool:
    found = split(arguments, VALUED["sed"])
    scripts = found.values("-e", "--expression") or found.operands[:1]
    return found.only(_SED_FLAGS) and all(s.known and re.fullmatch(_SED_SCRIPT, s.text) for s in scripts)


def _awk(arguments: Words) -> bool:
    found = split(arguments, VALUED["awk"])
    if not (found.only(("-F", "-v")) and found.operands and found.operands[0].known):
        return False
    program = found.operands[0].text
    return not _AWK_ACTS.search(program.replace("||", "")) and ">" not in program.partition("print")[2]


def _one_file(name: str) -> Callable[[Words], bool]:
    """These write to their second operand."""

    def check(arguments: Words) -> bool:
        found = split(arguments, VALUED[name], stop=True)
        plain = not found.vague and (name != "xxd" or all(len(o.spelled) == 2 for o in found.options))
        return plain and len(found.operands) <= 1 and not any(word.many for word in found.operands)

    return check


def _printf(arguments: Words) -> bool:
    """`-v` and `%n` assign to a variable."""
    return all(w.known and not re.search(r"\A-v|%[^%a-gi-km-su-y]*+n", w.text) for w in arguments[:1]) and (
        arguments[:1] != (Word("--"),) or _printf(arguments[1:2])
    )


def _test(arguments: Words) -> bool:
    """`-v NAME` evaluates a subscript in NAME, and with it any command there."""
    return not any(word.many for word in arguments) and not any(
        (first.text == "-v" or first.may_hide_option) and (not second.known or "[" in second.text)
        for first, second in pairwise(arguments)
    )


def _double_bracket(arguments: Words) -> bool:
    """Here a comparison of numbers evaluates both sides as code."""
    return _test(arguments) and all(
        re.fullmatch(r"-?[0-9]+", side.text)
        for pair in pairwise(arguments)
        for operator, side in (pair, pair[::-1])
        if operator.text in ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")
    )


def _set(arguments: Words) -> bool:
    return all(re.fullmatch(r"[-+][euxvf]*o?", word.text) or word.text in SHELL_SETTINGS for word in arguments)


def _names_script_variables(arguments: Words) -> bool:
    found = split(arguments)
    variables = [Word(word.text + "=") for word in found.operands]
    plain = all(word.known and word.text.isidentifier() for word in found.operands)
    return plain and found.only(("-r",)) and all(is_harmless(variable, False) for variable in variables)


_SPECIAL: dict[str, Callable[[Words], bool]] = {
    "git": _git,
    "sed": _sed,
    **dict.fromkeys(("awk", "gawk", "mawk"), _awk),
    "uniq": _one_file("uniq"),
    "xxd": _one_file("xxd"),
    "find": lambda words: not any(word.may_hide_option or word.text in FIND_WRITES for word in words),
    "printf": _printf,
    **dict.fromkeys(("test", "["), _test),
    "[[": _double_bracket,
    "set": _set,
    **dict.fromkeys(("read", "unset"), _names_script_variables),
    "export": lambda words: all(not word.many and is_harmless(word, True) for word in words),
    "command": lambda words: words[:1] in ((Word("-v"),), (Word("-V"),)),
    **dict.fromkeys(("env", "hostname", "exec"), lambda words: not words),
}
