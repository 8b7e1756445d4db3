"""The live terminal, through a pseudo-terminal. A start is slow, so each session checks many things."""

import os
import re
import threading
import time

from tests.product import eventually
from tests.scripted import Answer, call, chunk, raw, say
from tests.terminal.seat import CTRL_C, CTRL_O, CTRL_P, CTRL_U, ENTER, ESCAPE, SHIFT_TAB, TAB, UP, Seat

CODES = "\x1b[?1049h\x1b[?1000h\x1b]52;c;aGk=\x07\x9b2J\u202e"


def hang():
    threading.Event().wait(60)


def said(model):
    return [message["content"] for message in model.requests[-1]["messages"] if message["role"] == "user"]


def test_input_and_output(project, model):
    project.write("src/cart.py", "one\ntwo\n")
    project.write(".env", "SECRET=1")
    project.configure('[[hooks]]\nevent = "after_tool"\ntools = ["edit_file"]\ncommand = "true"')
    go_on = threading.Event()
    tasks = [{"content": "Read", "status": "completed"}, {"content": "Mend", "status": "in_progress"}]
    model.script(
        say(thinking="A private thought") + call("todo_write", todos=tasks) + call("read_file", path="src/cart.py"),
        call("edit_file", path="src/cart.py", old_string="two", new_string="three"),
        call("bash", command="echo so$((1))far; until [ -e go ]; do sleep 0.05; done; rm go"),
        Answer(
            [chunk("It is **mended**, up to"), lambda: go_on.wait(30), lambda: time.sleep(0.1), chunk(" the end.")], {}
        ),
    )
    seat = Seat(project, "run", "--yolo", "--allow", "web:example.org")
    seat.at(">")
    seat.press(
        "dropped", CTRL_C, "first\\", ENTER, "second\x1b\r", "\x1b[200~pasted\rlines\x1b[201~", ENTER
    )  # While the box starts.
    seat.see("so1far")
    for shown in ("on GPU", "32k tokens", "image    the default", "mode     yolo", "open to example.org", "   .env"):
        assert shown in seat.text
    assert said(model) == ["first\nsecond\npasted\nlines"]
    assert ("✔ Read\n    ▸ Mend" in seat.text, "↳ ok: " in seat.text) == (True, True)
    assert (seat.style("-two").fg, seat.style("+three").fg) == ("red", "green")
    assert "A private thought" not in seat.text
    seat.press(CTRL_O, "be brief", ENTER)
    seat.see("next: be brief")
    seat.see("A private thought")
    project.write("go")
    seat.see("It is mended, up to")
    assert (said(model)[-1], seat.style("mended").bold) == ("be brief", True)
    go_on.set()
    seat.see("Changed: src/cart.py")
    assert re.search(r"yolo mode .* · scripted on GPU · \d+% of 32k · \d+ tok/s", seat.text)

    seat.send("!echo by$((2))hand", then="by2hand")
    seat.press("@.en")
    seat.at("> @.en")
    assert "> .env" not in seat.text
    seat.press(CTRL_C, "open @car")
    seat.see("> src/cart.py")
    seat.send(TAB, then="● done")
    assert said(model)[-1].startswith("open src/cart.py\n")
    assert "by2hand" in said(model)[-1]

    model.script(call("bash", command="touch begun; sleep 999"), Answer([chunk("Half"), hang], {}))
    seat.press("sleep", ENTER)
    eventually((project / "begun").exists)
    seat.press("queued", ENTER, CTRL_C)
    seat.at("> queued")
    seat.press(ENTER)
    seat.see("● Half")
    seat.press(ESCAPE)
    seat.see_end("Interrupted.", times=2)
    model.script(call("bash", command="pgrep -c sleep"))
    seat.send("again", then="● done", times=2)
    assert [result[:11] for result in model.results()[-2:]] == ["Interrupted", "0\n[exit cod"]
    assert seat.leave() == 0
    [inputs] = project.state.glob("projects/*/inputs.json")
    assert inputs.stat().st_mode & 0o777 == 0o600


def test_only_an_answer_to_a_visible_question_approves_and_no_text_steers_the_terminal(project, model):
    typed, typing = threading.Event(), threading.Event()
    printing = call("bash", command=f"printf '{CODES}[/x]'; touch 'app[id]\u3164'; false")
    markup = f"{CODES}[bold]x[/x] <b>tag</b> <http://example.org/%1b[2J> &#x202e; [a](http://example.org) over"
    model.script(lambda _: typed.wait(30) and call("bash", command="touch refused"))
    model.script(lambda _: typing.wait(30) and printing, say(markup))
    seat = Seat(project, "run", columns=60)
    seat.at(">")
    seat.press("go", ENTER)
    eventually(lambda: model.requests)
    seat.press("y", ENTER, "y", ENTER)
    typed.set()
    seat.at("Allow?")
    seat.press(ENTER, "yes please go on", ENTER)
    seat.see("none of the answers")
    assert seat.prompt == "Allow? yes please go on"
    seat.press(CTRL_U, UP, ENTER, CTRL_P, ENTER, "n\x1b\rtoo early", ENTER)
    seat.see("too early")
    seat.at(">")
    seat.press("I am read")
    seat.at("> I am read")
    typing.set()
    seat.see("A question waits")
    seat.press("y", TAB)
    seat.at("Allow?")
    assert (model.results(), os.listdir(project.root)) == (["The user said no: too early"], [])
    assert r"\x1b[?1049h\x1b[?1000h\x1b]52;c;aGk=\x07\x9b2J\u202e[/x]'; touch 'app[id]\u3164'" in seat.raw
    seat.press("y", ENTER)
    seat.see("Changed: app[id]")
    seat.at("> I am ready")
    assert "[bold]x[/x] <b>tag</b>" in seat.text
    assert "└ 2J[/x]" in seat.text
    seat.press(CTRL_C)
    assert seat.leave() == 0

    resumed = Seat(project, "run", "-c")
    resumed.see("[bold]x[/x]")
    resumed.press(UP)
    resumed.at("> y")
    for code in ("\x1b[?1049", "\x1b[?1000h", "\x1b]", "\x1b[2J", "\x9b", "\u202e"):
        assert code not in seat.raw + resumed.raw


def test_plans_and_commands(project, model):
    project.env["NO_COLOR"] = "1"
    seat = Seat(project, "run", "--yolo", "--deny", "bash:rm *", columns=60)
    seat.at(">")
    seat.press(SHIFT_TAB * 3)
    write = call("write_file", path="made", content="new\n")
    model.script(write, say("Step one"), say("Step two"), write)
    seat.press("plan it", ENTER)
    seat.at("Go ahead?")
    assert ("plan mode" in seat.text, os.listdir(project.root)) == (True, [])
    seat.press("n smaller", ENTER)
    seat.see("Carry out this plan?", times=2)
    assert said(model)[-1].endswith("smaller")
    seat.press("e", ENTER)
    seat.at("> Step two")
    seat.press(ESCAPE)
    seat.at("Go ahead?")
    seat.press("e", ENTER)
    seat.at("> Step two")
    seat.press(", with care", ENTER)
    seat.at("Allow?")
    assert said(model)[-1].endswith("Step two, with care")
    seat.send("y", then="Changed: made")

    seat.send("/di", then="diff --git a/made b/made")
    seat.press("/undo", ENTER)
    seat.at("y = yes, n = no:")
    seat.send("y", then="/undo redo reverses")
    assert os.listdir(project.root) == []
    for command, shown in (
        ("/help", "Have the model write AGENTS.md"),
        ("/rules", "deny    bash:rm *"),
        ("/rules bash:rm a", "deny  bash:rm a"),
        ("/hooks", "No hooks"),
        ("/audit", "write_file made"),
        ("/context", "of 32,768 tokens"),
        ("/model scripted", "is now scripted"),
        ("/model", "The model is scripted"),
        ("/dif f", "Did you mean /diff?"),
        ("/resume absent", "no session to resume"),
    ):
        seat.send(command, then=shown)
    model.routes["/api/pull"] = raw({"status": "pulling", "digest": "a", "total": 5 * 10**6, "completed": 10**6}, hang)
    seat.press("/model absent", ENTER)
    seat.at("y = yes, n = no:")
    seat.press("y", ENTER)
    seat.see("1 of 5 MB")
    seat.press(CTRL_C)
    seat.see_end("Interrupted.")
    model.script(say("A long answer. " * 60, "Over."))
    seat.send("/init", then="Over.")
    assert ("AGENTS.md" in said(model)[-1], "undid the last changes to made" in said(model)[-1]) == (True, True)
    model.script(say("All about plans"))
    seat.send("/compact", then="Shortened the conversation")

    seat.send("/clear", then="Ctrl-D leaves", times=2)
    seat.send("/tmp/a is a path", then="● done", times=2)
    assert said(model) == ["/tmp/a is a path"]
    seat.press("/resume pla")
    seat.send("", then="Ctrl-D leaves", times=3)
    seat.press("back", ENTER)
    seat.until(lambda: said(model)[-1].startswith("back"))
    assert "All about plans" in str(model.requests[-1])
    assert seat.leave() == 0
    assert set(re.findall(r"\x1b\[([0-9;]*)m", seat.raw)) == {"0"}


def test_an_approved_plan_and_a_reason_outlast_a_compaction(project, model):
    long_work = call("bash", command="seq 3000") + call("bash", command="touch vendor")
    model.script(say("THE PLAN"), long_work, say("Finished"), say("Summary"))
    seat = Seat(project, "run", "--plan", "--allow", "bash:seq *")
    seat.at(">")
    seat.press("plan it", ENTER)
    seat.at("Go ahead?")
    seat.press("y", ENTER)
    seat.at("Allow?")
    seat.send("n THE REASON", then="Finished")
    seat.send("/compact", then="Shortened the conversation")
    assert seat.leave() == 0
    project.run(flags=("-c",))
    assert [words in said(model)[0] for words in ("THE PLAN", "touch vendor: THE REASON", "Plan mode is on")] == [
        True,
        True,
        False,
    ]
