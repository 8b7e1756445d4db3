import json
import sys

import pytest

from lcode_box.agent.templates import fill
from lcode_box.config.additions import repository_additions
from tests.scripted import call

SKILL = "---\nname: tidy\ndescription: Use when things are untidy\n---\nTHE INSTRUCTIONS"


def read(folder, content):
    (folder / ".claude/commands").mkdir(parents=True, exist_ok=True)
    (folder / ".claude/commands/fine.md").write_text("Fine")
    (folder / ".claude/commands/it.md").write_bytes(content.encode())
    notices = []
    return repository_additions(folder, notices).named("command"), notices


@pytest.mark.parametrize(
    "front",
    [
        "description: Use when: no\nallowed-tools: Read, Bash(git add:*)\nargument-hint: [a] [b]\n",
        "Description: 'Use when: no'\nargument-hint: [a] [b]\nallowed-tools:\n  - read_file\n  - Bash\n",
        "description: >-\n  Use when:\n  no\ntools: read_file bash\n",
    ],
)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_front_matter_reads_the_same_however_it_is_written(tmp_path, front, saved):
    commands, notices = read(tmp_path, saved(f"---\n{front}---\nDo it\n"))
    it = commands["it"]
    assert (it.about.description, it.about.tools, it.body, notices) == (
        "Use when: no",
        ["read_file", "bash"],
        "Do it",
        [],
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("---\ndescription: 'open\n---\n", "line"),
        ("---\na: b\n", "has no end"),
        ("---\nmax_steps: few\n---\n", "max_steps"),
    ],
)
def test_bad_front_matter_names_its_file_and_cause_and_the_rest_loads(tmp_path, content, cause):
    commands, (notice,) = read(tmp_path, content)
    assert (list(commands), ".claude/commands/it.md" in notice, cause in notice) == (["fine"], True, True)


def test_arguments_are_put_in_once():
    assert fill("$1|$2|$3|$ARGUMENTS|$10", "'a b' $1") == "a b|$1||'a b' $1|$10"
    assert fill("Review", "it's this") == "Review\n\nit's this"


def test_a_repositorys_command_and_skill_need_trust_and_a_skill_loads_only_when_used(project, model):
    project.write(".lcode/commands/fix.md", "---\nallowed-tools: Skill Bash\n---\nFix $1 now")
    project.write(".agents/skills/tidy/SKILL.md", SKILL)
    project.write(".agents/skills/tidy/run.sh", "hostname")
    own = project.config_folder / "skills/mine"
    own.mkdir(parents=True)
    (own / "SKILL.md").write_text(SKILL.replace("untidy", "mine"))
    (own / "run.sh").write_text("echo from the user")
    assert "1 command and 1 skill" in project.run(prompt="/fix it").stderr
    assert (model.requests[0]["messages"][1]["content"], "untidy" in json.dumps(model.requests)) == ("/fix it", False)

    assert "Use when things are untidy" in project.cli("trust", "--yes").stdout
    scripts = call("bash", command="sh .agents/skills/tidy/run.sh; sh ~/.config/lcode-box/skills/mine/run.sh")
    done = project.run(
        call("skill", name="tidy"), call("skill", name="mine"), scripts, call("list_dir"), prompt="/fix it"
    )
    first = json.dumps(model.requests[1])
    assert ("Fix it now" in first, "untidy" in first, "THE INSTRUCTIONS" in first) == (True, True, False)
    assert done.results[0] == f"The skill's own files are in {project.root}/.agents/skills/tidy\n\nTHE INSTRUCTIONS"
    assert done.results[2:] == ["box\nfrom the user", "Error: This request may use only skill, bash."]
    project.write(".agents/skills/tidy/run.sh", "changed")
    assert "run.sh changed since you trusted it" in project.cli("rules").stderr


def test_what_is_not_configured_is_not_imported(project):
    project.command = [sys.executable, "-X", "importtime", *project.command]
    imported = {line.rpartition("|")[2].strip() for line in project.run(call("list_dir")).stderr.splitlines()}
    assert "h11" in imported
    assert imported.isdisjoint({"httpx", "mcp", "yaml", "trafilatura", "rich", "prompt_toolkit"})
