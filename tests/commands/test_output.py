"""What a command does when its output cannot be written."""

import os
import resource
import socket

import pytest

from tests.scripted import call

COMMANDS = [
    ["diff"],
    ["audit", "--json"],
    ["--version"],
    ["run", "--help"],
    ["exec", "--", "echo some words"],
    ["run", "-p", "Hello", "--output", "json"],
]


def test_output_that_a_full_disk_loses_is_an_error(project):
    project.run(call("write_file", path="a.txt", content="text"))
    for command in COMMANDS:
        with open("/dev/full", "w") as full:
            lost = project.cli(*command, stdout=full)
        assert (lost.returncode, "could not be written: No space left" in lost.stderr) == (1, True), command
        if command not in COMMANDS[-2:]:  # Others show that these work.
            kept = project.cli(*command)
            assert (kept.returncode, bool(kept.stdout), kept.stderr) == (0, True, ""), command


@pytest.mark.parametrize(("room", "code"), [(5, 1), (500, 0)])
def test_so_is_a_last_write_that_is_cut_short(project, tmp_path, room, code):
    project.env["PYTHONUNBUFFERED"] = "1"
    with (tmp_path / "out").open("w") as file:
        done = project.cli(
            "--version", stdout=file, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        )
    assert done.returncode == code


def test_a_reader_that_has_gone_is_no_error_and_ends_a_typed_command(project):
    project.run(call("write_file", path="a.txt", content="text"))
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        ended = [project.cli(*command, stdout=pipe) for command in (["diff"], ["audit"], ["exec", "--", "yes"])]
    assert [(each.returncode, each.stderr) for each in ended] == [(0, ""), (0, ""), (141, "")]


def test_a_socket_that_its_reader_resets_is_no_error(project):
    project.exec("seq 300000 >numbers")
    ours, theirs = socket.socketpair()
    with ours, theirs:
        process = project.start("diff", stdout=theirs)
        assert ours.recv(4) == b"diff"
    assert (process.communicate()[1], process.returncode) == ("", 0)


def test_a_typed_command_that_a_full_stderr_ends_has_failed(project):
    with open("/dev/full", "w") as full:
        codes = [project.exec(command, stderr=full).returncode for command in ("yes >&2", "true")]
    assert codes == [1, 0]
