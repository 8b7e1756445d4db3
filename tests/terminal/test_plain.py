"""Everything but the live terminal."""

import threading

from tests.product import eventually
from tests.scripted import call, say
from tests.terminal.seat import ENTER, Seat


def test_a_piped_conversation_is_plain_and_loads_no_terminal_library(project, model):
    model.script(call("write_file", path="a", content="new\n"), say("**Made** it"))
    done = project.cli("run", "--yolo", input="go\n", env=project.env | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert (done.stdout, "\x1b" in done.stderr) == ("**Made** it\n", False)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"h11", "docker", "rich", "prompt_toolkit"} == {"h11"}
    assert "\x1b[32m+new" in project.cli("diff", env=project.env | {"FORCE_COLOR": "1"}).stdout
    assert "\x1b" not in project.cli("diff", env=project.env | {"FORCE_COLOR": "1", "NO_COLOR": "1"}).stdout


def test_at_a_dumb_terminal_too_only_an_answer_to_a_visible_question_approves(project, model):
    project.env["TERM"] = "dumb"
    typed = threading.Event()
    model.script(lambda _: typed.wait(30) and call("bash", command="touch no"), call("bash", command="touch yes"))
    seat = Seat(project, "run")
    seat.press("go", ENTER)
    eventually(lambda: model.requests)
    seat.press("y", ENTER, "y", ENTER)
    seat.see("y\ny\n")
    typed.set()
    for times, answer in enumerate(("", "n", "y"), 1):
        seat.see("Allow?", times)
        seat.press(answer, ENTER)
    seat.see("Changed: yes")
    assert "\x1b" not in seat.raw


def test_the_shell_can_complete_commands(project):
    asking = {"_LCODE_BOX_COMPLETE": "complete_bash", "COMP_WORDS": "lcode-box run --auto", "COMP_CWORD": "2"}
    assert project.cli(env=project.env | asking).stdout == "--auto-edit\n"
