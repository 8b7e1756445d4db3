"""What a model is told when it answers in place of acting."""

from lcode_box.agent.compaction import SHORTENED
from lcode_box.agent.nudges import nudge_for
from lcode_box.models.chat import Message
from tests.scripted import call, say


def test_a_model_that_only_describes_its_call_is_asked_once_to_make_it(project):
    described = say('I would use {"name": "bash", "arguments": {"command": "touch a"}} for that. Then I would check.')
    done = project.run(described, call("bash", command="touch b"), described)
    assert (done.result["status"], done.result["files_changed"], len(project.model.requests)) == ("success", ["b"], 3)


def test_a_model_that_answers_about_a_file_that_it_never_saw_is_sent_to_read_it_once(project, model):
    project.write("src/app.py")
    assert project.run(say("Done"), say("Really"), prompt="Fix src/app.py.").result["text"] == "Really"
    assert "You have not seen src/app.py" in model.requests[-1]["messages"][-1]["content"]
    assert project.run(say("Done"), prompt="What is node.js?").result["text"] == "Done"
    assert project.run(call("list_dir"), say("Done"), prompt="Fix src/app.py.").result["text"] == "Done"


def test_it_is_sent_only_to_a_file_that_it_can_read_from_its_folder(project, model):
    for name in ("top.py", "src/lib.d/a", "src/keys.txt", "src/app.py"):
        project.write(name)
    project.commit()
    flags, prompt = ("--deny", "read:keys.txt"), "Compare top.py, lib.d, keys.txt and app.py"
    project.run(say("Done"), say("Really"), prompt=prompt, flags=flags, cwd=project / "src")
    assert "You have not seen app.py" in model.requests[-1]["messages"][-1]["content"]


def test_after_a_summary_it_is_not_told_that_nothing_was_done():
    assert nudge_for("Is a.py done?", "Yes", [Message("user", SHORTENED)], ["read_file"], lambda _: True) is None


def test_a_model_that_says_it_cannot_know_is_sent_to_look_unless_it_has(project, model):
    helpless = say("I'm unable to see your code.")
    assert project.run(helpless, say("Really")).result["text"] == "Really"
    assert "call grep now" in model.requests[-1]["messages"][-1]["content"]
    assert project.run(call("list_dir"), helpless).result["text"] == "I'm unable to see your code."


def test_an_answer_that_is_no_plea_of_ignorance_stands():
    def is_sent_back(answer, request="Why does it fail?"):
        return nudge_for(request, answer, [], ["grep"], lambda _: False) is not None

    assert all(map(is_sent_back, ["I don't know.", "I can\u2019t see your code.", "I cannot directly access files."]))
    assert not any(map(is_sent_back, ["I can't find a bug.", "I can't see any fault.", "I can't help with that."]))
    assert not is_sent_back("I don't know.", "Review this:\n" + "+x\n" * 1000)
