"""The limits of docs/limits.md on calls: what is at one works, and a little more does not.

Where the real figure takes seconds to reach, a smaller one stands in for it.
"""

import os
import socket
import sys

from tests.hooks.setups import CLAUDE, TRUSTED, declare, group, when
from tests.scripted import call
from tests.tools.test_jobs import job
from tests.tools.test_shell import bash

MB = 1 << 20


def with_figures(project, *settings):
    """Each is like `tools.web._SECONDS = 1`."""
    lines = [f"import lcode_box.{each.split()[0].rpartition('.')[0]}; lcode_box.{each}" for each in settings]
    project.command = [sys.executable, "-c", "\n".join([*lines, "from lcode_box import cli; cli.main()"])]


def test_a_request_on_stdin(project):
    at, over = (project.cli("run", "-p", "-", input=" " * size) for size in (4 * MB, 4 * MB + 1))
    assert ("request is empty" in at.stderr, "over 4 MB" in over.stderr) == (True, True)


def test_a_command_and_its_output(project):
    at, over, whole, cut = project.run(
        *(bash("echo ran #".ljust(size, "a")) for size in (120_000, 120_001)),
        *(bash(f"printf %0{size}d 0") for size in (30_000, 30_001)),
        flags=("--yolo", "--context", "200k"),
    ).results
    assert (at, "at most 120,000 bytes" in over) == ("ran", True)
    assert (whole, "[... 1 bytes cut ...]" in cut) == ("0" * 30_000, True)


def test_a_small_window_still_gets_4000_bytes_of_output(project):
    (cut,) = project.run(bash("printf %04001d 0"), flags=("--yolo", "--context", "3900")).results
    assert cut == f"{'0' * 2000}\n[... 1 bytes cut ...]\n{'0' * 2000}"


def test_the_arguments_of_a_program_that_is_judged(project):
    project.write("start.sh", "a=$(printf %0100000d 0); /bin/true $(for n in $(seq $1); do echo $a; done)")
    calls = (bash(f"sh start.sh {count}") for count in (10, 11))
    started, stopped = project.run(*calls, flags=("--yolo", "--deny", "bash:true never")).results
    assert (started, "Argument list too long" in stopped) == ("(no output)", True)


def test_what_never_ends_is_given_up_on(project):
    """Each of these has its twin among its tool's own tests, with the real figure."""
    with_figures(project, "tools.shell._LONGEST = 0.1", "tools.searching._SECONDS = 0.1", "tools.web._SECONDS = 0.1")
    os.mkfifo(project / "pipe")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        endpoint = f"127.0.0.1:{silent.getsockname()[1]}"
        project.configure(f'search_url = "http://{endpoint}"')
        assert project.run(
            bash("sleep 99", timeout=99),
            call("grep", pattern="a", path="pipe"),
            call("web_fetch", url=f"http://{endpoint}/"),
            call("web_search", query="a"),
            flags=("--yolo", "--allow", f"web:{endpoint}", "--allow", "web:search"),
        ).results == [
            "[Timed out after 0.1 s, and was killed.]",
            "Error: The search took over 0.1 s. Give a narrower path.",
            "Error: The page took over 0.1 s.",
            "Error: The search failed (TimeoutError). The user should check `search_url`.",
        ]


def test_jobs_and_what_a_search_gathers(project):
    with_figures(project, "box.jobs._FIRST_WORDS_SECONDS = 0", "tools.searching._GATHERED = 2000")
    project.write("few", "a\n" * 3)
    project.write("many", "a\n" * 300)
    few, many, *started, ninth, _, again = project.run(
        *(call("grep", pattern="a", path=path) for path in ("few", "many")),
        *(job(f"sleep 9{number}") for number in range(9)),
        call("bash_stop", id=1),
        job("sleep 999"),
    ).results
    assert (few, "cut" in many) == ("few:1:a\nfew:2:a\nfew:3:a", True)
    assert [*started, again] == [f"[Job {number} is running]" for number in range(1, 10)]
    assert "8 jobs are running" in ninth


def test_a_hooks_words_and_the_time_of_its_matcher(project):
    words = [when(f"says_{size}", f"printf %0{size}d 0 >&2; exit 2") for size in (10_000, 10_001)]
    slow = group("touch ran", matcher="Bash|(?=Write)(.*){9999}!")
    declare(project, CLAUDE, PreToolUse=[group(*words, matcher="B.*"), slow])
    whole, cut, listed, refused = project.run(
        bash("says_10000"),
        bash("says_10001"),
        call("list_dir"),
        call("write_file", path="made", content=""),
        flags=TRUSTED,
    ).results
    assert (whole[-10_001:], cut) == (" " + "0" * 10_000, f"{whole}\n[1 more characters cut]")
    assert (listed, "its matcher took over 1 s" in refused, os.listdir(project.root)) == (".claude/", True, [".claude"])
