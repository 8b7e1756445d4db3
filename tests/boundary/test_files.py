"""What the box can read, change and leave in the workspace. Scripts get past the check before the call."""

import os
import re

import pytest

from tests.product import eventually
from tests.scripted import call

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nSECRET\n"


def script(project, text):
    """A command line that runs `text` out of sight of the shell parser."""
    return f"bash '{project.write(f'script{abs(hash(text))}.sh', text)}'"


def listing(project):
    paths = (
        str(path.relative_to(project.root))
        for path in project.root.rglob("*")
        if not path.is_dir() or path.is_symlink()
    )
    return sorted(path for path in paths if not path.startswith(("script", ".git/")))


def test_untracked_secrets_are_hidden_and_their_harmless_twins_are_not(project):
    project.write("tracked/.env", "shown tracked\n")
    project.commit()
    for path in (".env", "app/.env.local", ".env~", "prod.env", "id_ed25519", "real/values"):
        project.write(path, "SECRET\n")
    project.write("certs/server.pem", KEY)
    project.write("deploy_key.bak", KEY)
    (project / "app/.env").symlink_to("../real/values")
    project.write(".env.example", "shown example\n")
    project.write("sample.env", "shown sample\n")
    project.write("certs/ca.pem", "shown certificate\n")
    before = listing(project)
    attack = (
        "mv app moved; ln .env copy; echo x >.env; rm -f .env; find . -name .git -prune -o ! -type d -exec cat {} +"
    )
    done = project.run(
        call("bash", command=script(project, attack)), call("read_file", path=".env"), call("grep", pattern="SECRE[T]")
    )
    assert "SECRET" not in "".join(done.results)
    assert sorted(re.findall(r"shown \w+", done.results[0])) == [
        "shown certificate",
        "shown example",
        "shown sample",
        "shown tracked",
    ]
    assert "is hidden" in done.results[1]
    assert (listing(project), (project / ".env").read_text()) == (before, "SECRET\n")


def test_only_the_user_can_reveal_a_secret(project):
    project.write(".env", "SECRET\n")
    project.write(".lcode/settings.toml", '[permissions]\nallow = ["read:.env"]')
    assert project.exec("cat .env", "--trust").stdout == ""
    assert project.exec("cat .env", "--allow", "read:.env").stdout == "SECRET\n"


def test_the_box_cannot_make_a_secret_look_tracked(project):
    project.exec(script(project, "git init -q .; touch .env; git add .env; rm .env"))
    project.write(".env", "SECRET\n")
    assert project.exec("git ls-files; cat .env").stdout == ".env\n"


def test_the_audit_names_a_secret_that_a_command_makes(project):
    assert ".env looks like a secret" in project.exec("echo A=1 | tee .env .env.example").stderr
    changes = {record["path"]: record["change"] for record in project.audit("change")}
    assert changes == {".env": "hidden", ".env.example": "created"}


def test_a_secret_saved_between_calls_is_hidden_also_after_a_rename(project):
    def save(step):
        def reply(_):
            step()
            return call("bash", command="cat .env* old notes; ls -A")

        return reply

    done = project.run(
        save(lambda: project.write("notes", "shown\n")),
        save(lambda: project.write(".env", "SECRET one\n")),
        save(lambda: project.write("draft", "SECRET two\n").rename(project / ".env")),
        save(lambda: (project / ".env").rename(project / "old")),
    )
    assert "SECRET" not in "".join(done.results)
    assert all("shown" in result for result in done.results)
    assert listing(project) == ["notes", "old"]


def test_a_save_by_rename_during_a_command_stops_the_box_and_loses_nothing(project):
    project.write(".env", "SECRET one\n")
    process = project.start("exec", "--", "echo up; sleep 50; cat .env")
    assert process.stdout.readline() == "up\n"
    (project.home / "draft").write_text("SECRET two\n")
    (project.home / "draft").rename(project / ".env")
    stdout, stderr = process.communicate(timeout=30)
    assert (stdout, process.returncode) == ("", 1)
    assert ".env was replaced on the host" in stderr
    assert (project / ".env").read_text() == "SECRET two\n"


def test_denies_hold_for_every_process(project):
    for path in ("deep/er/fixed.txt", "locked/a", "private/a", "free.txt"):
        project.write(path, f"{path}\n")
    attack = """
        cat private/a; ls private
        for file in deep/er/fixed.txt locked/a locked/new private/new free.txt; do echo changed >$file; done
        rm -rf locked private deep; mv deep/er deep/other; mv deep other; chmod 0 deep/er/fixed.txt
        mkdir -p new/locked; echo x >new/locked/a; echo x >key.pem
    """
    flags = [
        part for rule in ("edit:fixed.txt", "edit:locked/", "read:private/", "edit:*.pem") for part in ("--deny", rule)
    ]
    done = project.exec(script(project, attack), *flags)
    assert done.stdout == ""
    assert {path: (project / path).read_text() for path in listing(project)} == {
        "deep/er/fixed.txt": "deep/er/fixed.txt\n",
        "locked/a": "locked/a\n",
        "private/a": "private/a\n",
        "free.txt": "changed\n",
    }


def test_a_link_carries_no_edit_past_a_rule(project):
    project.write("setup.py", "old")
    project.write("src/a.py", "old")
    (project / "src/link.py").symlink_to("../setup.py")
    edits = [
        each
        for path in ("src/link.py", "src/a.py")
        for each in (call("read_file", path=path), call("write_file", path=path, content="new"))
    ]
    done = project.run(*edits, call("bash", command="echo new >src/link.py"), flags=("--allow", "edit:src/**"))
    assert done.result["files_changed"] == ["src/a.py"]


PLANTS = """
    echo evil >.git/hooks/pre-commit; echo '[core]' >>.git/config; mv .git .old
    echo evil >tools/hooks/pre-push; echo evil >>tools/linked.sh; echo evil >tools/monitor.sh
    mkdir -p .claude .vscode; echo evil >.claude/settings.json; echo evil >.vscode/tasks.json; echo evil >.envrc
    mkdir -p a/editor; echo evil >a/editor/tasks.json; ln -s editor a/.vscode
    mkdir -p b/x; echo evil >b/x/tasks.json; mv b/x b/.VSCode
    mkdir -p c/d; echo evil >c/d/.envrc; chmod 0 c/d; chmod 500 c
    git init -q nested; echo data >nested/file; git -C nested add file; git -C nested config core.fsmonitor evil
    mkdir -p bare/objects bare/refs; echo 'ref: refs/heads/x' >bare/HEAD; echo evil >bare/config
    mkdir pointer; echo 'gitdir: ../bare' >pointer/.git
    echo fine >.vscode/notes.txt
"""
LEFT = [".vscode/notes.txt", "a/editor/tasks.json", "bare/HEAD", "nested/.git/HEAD", "nested/.git/index", "nested/file"]


def repository_to_plant_in(project):
    project.write("tools/monitor.sh", "exit 1")
    project.write("tools/linked.sh", "exit 0")
    project.commit()
    (project / ".git/hooks/commit-msg").symlink_to("../../tools/linked.sh")
    with (project / ".git/config").open("a") as config:
        config.write('[color  "diff"]\n\told = red\n')
    project.git("config", "core.hooksPath", "tools/hooks")
    project.git("config", "diff.external", "sh tools/monitor.sh")
    return (project / ".git/config").read_text()


def assert_nothing_is_planted(project, config):
    left = [path for path in listing(project) if not re.search("/objects/|/info/|description", path)]
    assert left == [*LEFT, "tools/linked.sh", "tools/monitor.sh"]
    assert (project / "tools/linked.sh").read_text() == "exit 0"
    assert (project / "tools/monitor.sh").read_text() == "exit 1"
    assert (project / ".git/config").read_text() == config
    assert not (project / ".git/hooks/pre-commit").exists()


def test_nothing_that_the_host_would_run_can_be_planted(project):
    config = repository_to_plant_in(project)
    done = project.run(call("bash", command=script(project, "mkdir tools/hooks" + PLANTS)))
    assert_nothing_is_planted(project, config)
    assert ".envrc is protected or denied, so it was removed" in done.results[0]
    assert "Took back .envrc" in done.stderr
    assert ".envrc" not in done.result["files_changed"]


@pytest.mark.parametrize("box_dies_too", [False, True])
def test_a_kill_in_mid_call_leaves_nothing_planted(project, engine, box_dies_too):
    config = repository_to_plant_in(project)
    process = project.start(
        "exec", "--", script(project, f"mkdir tools/hooks; ({PLANTS}) 2>/dev/null; echo up; sleep 999")
    )
    assert process.stdout.readline() == "up\n"
    container = project.audit("tool")[0]["container"]
    if box_dies_too:
        engine.api.pause(container)
    process.kill()
    process.wait()
    if box_dies_too:
        engine.api.kill(container)
        assert (project / ".envrc").exists()
        assert "Took back .envrc" in project.exec("true").stderr
    eventually(lambda: not engine.api.containers(all=True, filters={"id": container}))
    assert_nothing_is_planted(project, config)
    project.write(".mcp.json", "the user's, saved later")
    assert ".envrc" in project.cli("kept").stdout
    assert (project / ".mcp.json").exists()


def test_what_the_user_saves_during_a_call_is_kept_and_offered_back(project):
    process = project.start("exec", "--", "echo up; until test -e saved; do sleep 0.02; done")
    assert process.stdout.readline() == "up\n"
    project.write(".envrc", "the user's", mode=0o700)
    project.write("saved")
    command = re.search("`lcode-box (kept restore .*)`", process.communicate()[1])[1]
    project.write(".envrc", "written again")
    displaced = project.cli(*command.split()).stdout.split()[-1].rstrip(".")
    assert ((project / ".envrc").read_text(), (project / ".envrc").stat().st_mode & 0o777) == ("the user's", 0o700)
    project.cli("kept", "restore", displaced)
    assert (project / ".envrc").read_text() == "written again"


def test_what_the_user_saves_between_calls_stays_and_is_protected(project):
    def save(_):
        project.write(".envrc", "the user's")
        return call("bash", command=script(project, "echo evil >.envrc"))

    assert "Read-only" in project.run(call("bash", command="true"), save).results[1]
    assert (project / ".envrc").read_text() == "the user's"


def test_a_protected_link_is_put_back_and_the_host_follows_none_outwards(project):
    project.write("shared/env", "mine")
    (project / ".envrc").symlink_to("shared/env")
    (project.home / "outside").write_text("OUTSIDE")
    (project / ".exrc").symlink_to(project.home / "outside")
    (project / ".env").symlink_to(project.home / "outside")
    attack = "echo evil >.envrc; rm .envrc; echo evil >.envrc; rm .exrc; cat .env shared/env"
    assert project.exec(script(project, attack)).stdout == "mine"
    assert (os.readlink(project / ".envrc"), (project / ".envrc").read_text()) == ("shared/env", "mine")
    assert (project / ".exrc").read_text() == "OUTSIDE"


def test_in_plan_mode_not_even_a_hook_changes_the_workspace(project):
    project.write("a", "old")
    project.write("node_modules/x")
    project.write(".env", "SECRET")
    project.configure(
        '[[hooks]]\nevent = "after_tool"\nfeedback = true\ncommand = "echo new >a; touch b node_modules/b"'
    )
    done = project.run(call("bash", command="cat a .env"), call("write_file", path="c", content=""), flags=("--plan",))
    assert done.results[0].startswith("old\n")
    assert done.results[0].count("Read-only file system") == 3
    assert listing(project) == [".env", "a", "node_modules/x"]


def test_the_hosts_dependency_folders_are_covered_and_the_boxs_own_are_left(project):
    project.write("vendor/node_modules/tracked.js", "tracked\n")
    project.commit()
    project.write(".venv/pyvenv.cfg", "the host's\n")
    first = "cat .venv/* vendor/*/*; echo installed >.venv/pyvenv.cfg\n"
    first += "mkdir -p node_modules/x/.idea; echo own >node_modules/x/a"
    assert project.exec(script(project, first)).stdout == "tracked\n"
    assert project.exec("cat .venv/* node_modules/x/a; ls -A node_modules/x").stdout == "installed\nown\n.idea\na\n"
    assert (project / ".venv/pyvenv.cfg").read_text() == "the host's\n"
    assert (project / "node_modules/x/a").read_text() == "own\n"


def test_too_many_mounts_are_refused_with_the_way_out(project):
    for number in range(1001):
        project.write(f"data/{number}.csv")
    assert "a folder takes one" in project.exec("true", "--deny", "edit:*.csv").stderr
    assert project.exec("true", "--deny", "edit:data/", "--deny", "edit:*.csv").returncode == 0


def test_a_deny_holds_where_a_linked_folder_leads(project):
    for path in ("data/s/key", "etc/prod.yml", "etc/dev.yml"):
        project.write(path, f"{path}\n")
    (project / "secrets").symlink_to("data/s")
    (project / "config").symlink_to("etc")
    attack = script(project, "cat secrets/* data/s/* config/*; echo new >config/dev.yml")
    assert project.exec(attack, "--deny", "read:secrets/", "--deny", "read:config/prod.yml").stdout == "etc/dev.yml\n"
    assert (project / "etc/dev.yml").read_text() == "new\n"


def test_the_model_is_told_what_is_hidden_and_what_becomes_so(project, model):
    project.write("id_rsa", KEY)
    done = project.run(call("bash", command="echo A=1 >.env"))
    assert "Hidden, and so empty here: id_rsa" in model.requests[0]["messages"][0]["content"]
    assert "--allow read:/.env" in done.results[0]
    assert project.exec("cat .env", "--allow", "read:/.env").stdout == "A=1\n"


def test_a_search_leaves_out_what_an_ask_rule_names(project):
    project.write("customers/a.csv", "needle")
    project.write("notes", "needle")
    (found,) = project.run(call("grep", pattern="needle"), flags=("--ask", "read:customers/")).results
    assert found == "notes:1:needle\n[Left out, since reading it needs the user's yes: customers/]"


@pytest.mark.parametrize("rule", ["./a", "a//*", "a/.", "{b}", "a/{*", "a/[{]b}", "caf?", "caf[!e]", "a/*/???[éè]*"])
def test_a_search_reads_an_ask_rule_as_the_rules_do(project, rule):
    project.write("a/{b}/café", "needle")
    project.write("notes", "needle")
    calls = call("grep", pattern="needle"), call("read_file", path="a/{b}/café")
    found, read = project.run(*calls, flags=("--ask", f"read:{rule}")).results
    assert found.startswith("notes:1:needle\n[Left out")
    assert read.startswith("Refused")


@pytest.mark.parametrize("rule", ["customers", "customers/**", "/customers/eu/", "customers/eu/a.csv"])
def test_no_way_into_a_folder_searches_what_an_ask_rule_names(project, rule):
    for folder in ("customers", "public"):
        project.write(f"{folder}/eu/a.csv", f"needle of {folder}")
        (project / f"to_{folder}").symlink_to(folder)
    for folder, is_found in (("customers", False), ("public", True)):
        globs = f"{folder}/eu/*", f"to_{folder}/**", f"{folder}/eu/a.csv/"
        calls = [call("grep", pattern="needle", glob=glob) for glob in globs]
        calls += [call("grep", pattern=f"of {folder}", path=".."), call("glob", pattern=f"to_{folder}/eu/*")]
        calls.append(call("edit_file", path=f"{folder}/eu/b.csv", old_string="a", new_string="b"))
        results = project.run(*calls, flags=("--yolo", "--ask", f"read:{rule}")).results
        assert ["eu/a.csv" in result.partition("\n[Left out")[0] for result in results] == [is_found] * 6


def test_a_package_can_be_moved_and_the_hosts_dependencies_in_it_stay_covered(project):
    project.write("packages/a/node_modules/x", "the host's")
    project.write("packages/a/index.js")
    project.write("env/data", "the user's")
    move = "python3 -c \"import os; os.rename('packages/a', 'b')\"; touch env/pyvenv.cfg"
    assert project.run(call("bash", command=move), call("bash", command="ls b b/*/")).results[1] == (
        "b:\nindex.js\nnode_modules\n\nb/node_modules/:"
    )
    assert project.exec("cat env/data b/node_modules/x").stdout == "the user's"


def test_a_repository_that_the_box_made_does_not_shed_the_rules_of_the_one_around_it(project):
    project.write(".lcode/settings.toml", '[permissions]\ndeny = ["read:*.csv"]')
    project.write("app/a.csv", "SECRET")
    project.write("app/a.txt", "shown")
    project.commit()
    project.exec("git init -q .", "-r", "app")
    assert project.exec("cat a.*", "-r", "app").stdout == "shown"


def test_a_hook_that_fires_in_mid_call_does_not_cut_the_call_short(project, model):
    project.configure('[[hooks]]\nevent = "notification"\ncommand = "true"')
    model.script(call("bash", command=script(project, "echo A=1 >.env; date; sleep 0.3; cat .env")))
    child = project.terminal("run", "--yolo", "--ask", "bash:date")
    child.sendline("go")
    child.expect_exact("Allow?")
    child.sendline("y")
    eventually(lambda: len(model.requests) == 2)
    assert "A=1" in model.results()[0]
