"""Tells a hook that is broken from one that has answered, whatever its format."""

import re

from lcode_box.box.commands import Finished
from lcode_box.hooks.hook import Hook, clip

# An interpreter reports a missing script by exit code 1 or 2, which the formats read as "go on" and "block".
_NOT_STARTED = r"""(?x)
        \S*python[\d.]*:\ can't\ open\ file\ .*
      | \S*sh:\ \d+:\ (?:\.:\ )?(?:cannot|Can't)\ open\ .*
      | \S*(?:jq|awk|grep|sed):\ .*(?:No\ such\ file\ or\ directory).*
      | Can't\ open\ perl\ script\ .*
      | error:\ Failed\ to\ spawn:\ .*
      | \S+:\ (?:-c:\ )?(?:line\ )?\d+:\ (?:[Ss]yntax\ error|unexpected\ EOF).*"""
_NOT_FOUND = r"""(?xm)
    ^(?:\S.{0,300}:\ (?:line\ )?\d+:\ [^:\n]+:\ (?:(?:command\ )?not\ found|No\ such\ file\ or\ directory)
      | (?:\S*python[\d.]*|ModuleNotFoundError):\ No\ module\ named\ .*
      | Error(?:\ \[ERR_MODULE_NOT_FOUND\])?:\ Cannot\ find\ (?:module|package)\ .*
      | \S*ruby:\ .*\(LoadError\))$"""
_CRASH = r"(?m)^(Node\.js v[\d.]+|Traceback \(most recent call last\):)$"
_SIGNALS = range(129, 193)


def fault(hook: Hook, finished: Finished) -> str | None:
    """Why this run is no answer, if it is none."""
    code = finished.exit_code
    if finished.timed_out:
        return f"it was stopped after {hook.timeout:g} s"
    if finished.missing:
        return f"the box has no {', '.join(dict.fromkeys(finished.missing))}"
    if finished.refused and hook.guard:
        return f"a rule stopped a program that it runs: {finished.refused[0]}"
    if code in (126, 127):
        return f"a program that it runs cannot be started (exit code {code}): {clip(finished.stderr, 300)}"
    if code in _SIGNALS:
        return f"it was killed by signal {code - 128}"
    # Only the first line counts here: further down, a deliberate block may be quoting the model's text.
    if code == 2 and not finished.stdout.strip() and (found := re.match(_NOT_STARTED, finished.stderr)):
        return clip(found[0], 300)
    if code != 2 and hook.guard and (found := re.search(_NOT_FOUND, finished.stderr)):
        return clip(found[0], 300)
    # A command can bring a crash about, as by setting `type` in package.json.
    if code == 1 and hook.guard and re.search(_CRASH, finished.stderr):
        return f"it crashed: {finished.stderr.strip()[-300:]}"
    return None
