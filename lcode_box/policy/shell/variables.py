"""Which variables a command line may set without changing what its programs are."""

import re

from lcode_box.policy.shell.words import Word

_HARMLESS = r"""(?x)
    (?: CI | DEBUG | VERBOSE | QUIET | LOG_?LEVEL | PORT | SEED | TZ | LANG | LANGUAGE | LC_[A-Z]+
        | TERM | COLUMNS | LINES | NO_COLOR | FORCE_COLOR | CLICOLOR(?:_FORCE)? | PY_COLORS
        | PYTHON(?: UNBUFFERED | DONTWRITEBYTECODE | HASHSEED | UTF8 | FAULTHANDLER | ASYNCIODEBUG )
        | (?: NODE | RAILS | RACK | APP | FLASK | MIX )_ENV | NODE_NO_WARNINGS | DEBIAN_FRONTEND
        | RUST_(?: BACKTRACE | LOG | TEST_THREADS | MIN_STACK ) | CARGO_(?: TERM_COLOR | INCREMENTAL )
        | GO(?: OS | ARCH | MAXPROCS ) | CGO_ENABLED | (?: OMP | MKL | OPENBLAS )_NUM_THREADS
        | CUDA_VISIBLE_DEVICES | SOURCE_DATE_EPOCH | GIT_TERMINAL_PROMPT
    ) = [^/]*
    | TZ = [A-Za-z_/]+ | (?:GIT_)?PAGER = (?:cat)? | PYTHONIOENCODING = (?i: utf-?8 )"""
# No program reads a lower-case name that is not exported, and of those the box exports only proxies.
_SCRIPT_VARIABLE = re.compile(r"(?!npm_|\w*_proxy\+?=)[a-z_][a-z0-9_]*\+?=")


def is_harmless(assignment: Word, exported: bool) -> bool:
    if re.fullmatch(_HARMLESS, assignment.text):
        return True
    return not exported and _SCRIPT_VARIABLE.match(assignment.text) is not None
