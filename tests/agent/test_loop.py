import json
from itertools import pairwise

import pytest

from tests.scripted import call, chunk, raw, say


def test_a_request_is_answered_with_one_result_object(project):
    done = project.run(call("bash", command="echo a >a.txt"), say("All done."))
    session = project.audit()[0]["session"]
    assert done.result.pop("seconds") > 0
    assert all(count > 0 for count in done.result.pop("usage").values())
    assert done.returncode == 0
    assert done.result == {
        "type": "result",
        "schema": 1,
        "status": "success",
        "text": "All done.",
        "session_id": session,
        "model": "scripted:latest",
        "tool_calls": 1,
        "files_changed": ["a.txt"],
        "error": None,
    }


def test_text_output_keeps_stdout_for_the_answer(project, model):
    model.script(say("Looking.") + call("list_dir"), say("It is ", "empty."))
    done = project.cli("run", "-p", "-", input="\ufeffWhat is here?")
    assert (done.stdout, done.returncode) == ("It is empty.\n", 0)
    assert "list_dir" in done.stderr
    assert model.requests[0]["messages"][1] == {"role": "user", "content": "What is here?"}


def test_stream_json_gives_each_event_and_then_the_result(project, model):
    model.script(call("bash", command="echo hi"), say("a", "b", thinking="hm"))
    events = [
        json.loads(line) for line in project.cli("run", "-p", "go", "--output", "stream-json").stdout.splitlines()
    ]
    assert [event["type"] for event in events] == ["tool_call", "tool_result", "thinking", "text", "text", "result"]
    assert (events[0]["arguments"], events[1]["text"]) == ({"command": "echo hi"}, "hi")
    assert set(events[1]) == {"type", "id", "name", "ok", "refused", "text"}


def test_the_first_prompt_is_small_and_each_request_extends_the_last(project, model):
    for number in range(100):
        project.write(f"{'long-name-' * 9}{number}")
    project.run(call("bash", command="cd /tmp; date +%N"), say("", thinking="x") + call("list_dir"), say(""), say("ok"))
    first = model.requests[0]
    assert len(first["messages"][0]["content"]) + len(json.dumps(first["tools"])) < 5500
    assert "in a box" in first["messages"][0]["content"]
    assert len(model.requests) == 4
    for earlier, later in pairwise(model.requests):
        assert later | {"messages": later["messages"][: len(earlier["messages"])]} == earlier


def test_project_instructions_are_read_through_the_box(project, model):
    (project.home / "private").write_text("from the home folder")
    (project / "AGENTS.md").symlink_to(project.home / "private")
    project.write("CLAUDE.md", "\ufeffUse tabs.\r\n" + "More.\n" * 9000)
    project.run()
    prompt = model.requests[0]["messages"][0]["content"]
    assert "from CLAUDE.md:\nUse tabs.\nMore.\n" in prompt
    assert prompt.endswith("of 9001]")
    assert "from the home folder" not in prompt


def test_a_call_left_in_the_text_goes_through_the_usual_checks(project):
    def in_text(command):
        return say(f"<function=bash><parameter=command>{command}</parameter></function>")

    done = project.run(in_text("touch a"), in_text("touch b"), flags=("--allow", "bash:touch a"))
    assert done.result["files_changed"] == ["a"]


def test_no_call_runs_from_a_reply_that_was_cut_off(project):
    partial = raw(chunk(tool_calls=[{"function": {"name": "bash", "arguments": {"command": "touch cut"}}}]))
    assert project.run(partial, call("bash", command="touch whole")).result["files_changed"] == ["whole"]


def test_the_step_limit_has_its_own_status(project):
    done = project.run(*(call("bash", command=f"echo {number}") for number in range(5)), flags=("--max-steps", "2"))
    assert (done.returncode, done.result["status"], done.result["tool_calls"]) == (3, "max_steps", 2)


def test_a_repeated_call_is_warned_about_and_then_stopped(project):
    done = project.run(*(call("bash", command=command) for command in ["ls", "pwd"] * 9))
    assert (done.returncode, done.result["status"], done.result["tool_calls"]) == (4, "loop", 9)
    assert "made this call 3 times" in done.results[4]


def test_the_same_check_after_each_change_is_no_loop(project):
    steps = [
        each for n in range(8) for each in (call("write_file", path=f"{n}", content="x"), call("bash", command="pwd"))
    ]
    done = project.run(*steps)
    assert (done.result["status"], "made this call" in str(done.results)) == ("success", False)


def test_a_model_that_says_nothing_is_given_up_on(project):
    done = project.run(*[say("")] * 5)
    assert (done.returncode, len(project.model.requests)) == (1, 3)
    assert "unusable replies" in done.result["error"]


def test_allowed_tools_narrows_what_is_offered_and_what_runs(project, model):
    done = project.run(
        call("bash", command="touch a"), call("list_dir"), flags=("--yolo", "--allowed-tools", "grep,list_dir")
    )
    assert [tool["function"]["name"] for tool in model.requests[0]["tools"]] == ["list_dir", "grep"]
    assert "no tool 'bash'" in done.results[0]
    assert done.results[1] == "(empty folder)"


@pytest.mark.parametrize(
    ("config", "flags", "code", "message"),
    [
        ("model = ", (), 1, "config.toml"),
        ('modle = "x"', (), 1, "model"),
        ("", ("-m", "absent"), 1, "ollama pull absent"),
        ("", ("--deny", "rm -rf"), 1, "must start with"),
        ("", ("--allowed-tools", "Bash"), 1, "Choose from"),
        ("", ("--plan", "--yolo"), 2, "Give one"),
        ("", ("--context", "lots"), 2, "32768"),
        ("", ("--unheard-of",), 2, "--unheard-of"),
    ],
)
def test_bad_input_still_ends_with_a_result_that_names_the_next_step(project, config, flags, code, message):
    project.configure(config)
    done = project.run(flags=flags)
    assert (done.returncode, done.result["status"]) == (code, "error")
    assert message in done.result["error"]


def test_a_real_ollama_answers_through_the_whole_command(project, real_ollama):
    project.env["OLLAMA_HOST"] = real_ollama.url
    flags = ("-m", real_ollama.model, "--context", "2k", "--allowed-tools", "list_dir", "--max-steps", "2")
    done = project.run(prompt="Say hello in one word.", flags=flags)
    assert done.result["status"] in ("success", "max_steps"), done.result  # What so small a model says is chance.
    assert done.result["usage"]["prompt_tokens"] > 100
    assert done.result["usage"]["output_tokens"] > 0
