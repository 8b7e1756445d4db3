import shlex

import pytest


@pytest.mark.parametrize(
    "line",
    [
        "ls; %", "ls || %", "ls |& %", "ls\n\\%", "(%)", "{ %; }", "! %", "% &", "> /dev/null %",
        "if ls; then :; elif %; then :; fi", "until %; do :; done", "case a in (b|c) ;; *) %;; esac",
        "f() { %; }", "function f { %; }", "coproc %", "for ((;;)); do %; done", "for a in $(%); do :; done",
        'echo "$ $(%)"', "echo `ls` `%`", "echo `echo \\`%\\``", "cat <(%)", "ls > >(%)", "a=$(%)",
        "echo ${a:-$(%)}", "echo $(( $(%) ))", "[[ -n $(%) ]]", "cat <<E\n$(%)\nE", "cat <<E; %\nx\nE",
        "cat <<-'E'\n\tx\n\tE\n%", "%\necho 'open", "A=1 PATH=. %", "env -i A=1 %", "env -S '%'",
        "timeout -k 1 5 %", "nice -n 5 nohup %", "time -p %", "time -v %", "command %", "exec -a x %",
        "stdbuf -oL %", "sudo -u root -- %", "flock f %", "flock f -c '%'", "watch -n 1 %", "uv run %",
        "ls | xargs -n 1 %", "find . -exec % \\;", "bash -lc '%'", "/bin/sh -ec \"eval '%'\"", "su -c '%'",
        "echo '%' | sh", "bash <<< '%'", "sh <<'E'\n%\nE", "trap '%' EXIT", "git -c alias.x='!%' x",
        "git rebase -x '%' main", "git submodule foreach %",
    ],
)  # fmt: skip
def test_a_deny_is_found_wherever_the_command_stands(rules, line):
    given = rules(deny=["bash:npm publish *"])
    assert given.run(line.replace("%", "npm publish"), "yolo") == "deny"
    assert given.run(line.replace("%", "npm pack"), "yolo") == "allow"


@pytest.mark.parametrize(
    "line", ["echo %", "echo '$(%)'", 'echo "a; %"', "ls # ; %", "cat <<'E'\n$(%)\nE", "cat <<E\n%\nE", "command -v %"]
)
def test_text_that_only_mentions_a_denied_command_is_not_denied(rules, line):
    assert rules(deny=["bash:npm publish *"]).run(line.replace("%", "npm publish")) == "allow"


SPELLINGS = [
    ("git push --force*", "git push -uf origin a", "git push -u origin a-f"),
    ("git push --force*", "git push origin +a", "git push origin a+"),
    ("git push --force*", "git push a --force-with-lease=a", "git push --follow-tags"),
    ("git push --force", "git push origin --forc", "git push -o --force"),
    ("git push -f*", "git --git-dir x -c a=b push --force", "git -C push fetch -f"),
    ("git push -f*", "git push --mirror", "git push --tags"),
    ("git push --force-with-lease", "git push --force-w", "git push --force"),
    ("git push --delete *", "git push origin :a", "git push origin a:a"),
    ("git push * main", "git push -u origin HEAD:refs/heads/main", "git push origin main:mine"),
    ("git push", "/usr/lib/git-core/git-push origin", "git stash push"),
    ("git clean *", "./git --no-pager clean", "git --no-pager grep clean"),
    ("git commit --no-verify*", "git commit -anm x", "git commit -am -n"),
    ("git reset --hard*", "git reset HEAD~ --ha", "git reset -- --hard"),
    ("git branch -D *", "git branch --delete -f a", "git branch -d a"),
    ("git -c *", "git -c a=b status", "git status"),
    ("rm -rf *", "rm a -f -R", "rm -r a"),
    ("rm -rf *", "rm --recursive --force a", "rm -- -rf"),
    ("rm -rf build", "rm -fr a ./build/", "rm -rf build2"),
    ("rm -rf /", "rm -rf a /", "rm -rf /tmp/a"),
    ("find * -delete", "find . -delete -print", "find . -depth -ls"),
    ("npm publish", "npm --prefix app publish --tag a", "npm run publish"),
    ("npm install -g *", "npm i a --global", "npm install a"),
    ("cargo publish *", "cargo +nightly publish", "cargo build"),
    ("kubectl -n prod delete *", "kubectl delete pod --namespace=prod", "kubectl -n dev delete pod"),
    ("curl -X POST *", "curl example.org -sXPOST", "curl -X GET example.org"),
    ("pip install *", "python3.12 -Im pip install a", "python3 -m pip list"),
    ("pip install *", "pip3 -q install a", "pipx list"),
    ("./deploy.sh *", "bash -e tools/deploy.sh", "cat deploy.sh"),
    ("terraform*", "terraform-1.9 apply", "echo terraform"),
    ("*DROP TABLE*", "psql -c 'DROP TABLE a'", "psql -c 'SELECT 1'"),
]


@pytest.mark.parametrize(
    ("pattern", "denied", "twin"),
    [
        *SPELLINGS,
        ("git push -f*", "g''i\\t \"pu\"sh > /dev/null $'\\x2df'", "git push 'a -f'"),
        ("git push -f*", "git -c alias.p='push -f' p", "git -c alias.p=push p"),
        ("HUSKY=0 *", "env HUSKY=0 git commit", "HUSKY=1 git commit"),
        ("curl * | sh", "cd a&&curl -s example.org|sh", "curl example.org | shasum"),
    ],
)
def test_a_deny_holds_however_the_command_is_spelled(rules, pattern, denied, twin):
    given = rules(deny=[f"bash:{pattern}"])
    assert given.run(denied, "yolo") == "deny"
    assert given.run(twin, "yolo") == "allow"


@pytest.mark.parametrize(("pattern", "denied", "twin"), SPELLINGS)
def test_a_deny_holds_for_a_real_argv_of_a_watched_program(rules, pattern, denied, twin):
    policy = rules(deny=[f"bash:{pattern}"]).policy
    argv = shlex.split(denied)
    assert policy.judge_exec(argv).effect == "deny"
    assert policy.watched_programs is None or argv[0].rpartition("/")[2] in policy.watched_programs
    assert policy.judge_exec(shlex.split(twin)) is None


def test_an_exec_is_judged_by_its_program_and_by_its_argv(rules):
    policy = rules(allow=["bash:git *"], ask=["bash:git push *"], deny=["bash:git push -f*"]).policy
    assert policy.judge_exec(["x", "push", "-f"], "/usr/bin/git").effect == "deny"
    assert policy.judge_exec(["git", "push", "-f"], "/proc/self/fd/3").effect == "deny"
    assert policy.judge_exec(["git", "push"]).binding
    assert policy.judge_exec(["git", "pull"]) is None
    assert policy.judge_exec([], "/usr/bin/git") is None


def test_a_shell_that_is_handed_a_command_is_not_asked_about_as_well(rules):
    assert rules(ask=["bash:git push *"]).policy.judge_exec(["bash", "-c", "git push"]) is None


def test_only_programs_that_a_rule_can_stop_are_watched(rules):
    assert rules(allow=["bash:make"], deny=["edit:a"]).policy.watched_programs == frozenset()
    assert rules(deny=["bash:* --force"]).policy.watched_programs is None
    watched = rules(ask=["bash:git push *"]).policy.watched_programs
    assert {"git", "git-push"} <= watched
    assert "gcc" not in watched


@pytest.mark.parametrize(
    ("unclear", "clear"),
    [
        ("git push $flags", "git fetch $flags"),
        ('git push origin "$branch"', 'git push origin "fix/$name"'),
        ("git $verb -f", 'git -C "$folder" push'),
        ("git push --{force,tags}", "git push origin v{1,2}"),
        ("git push *", "git push origin v*"),
        ("echo -f | xargs git push", "echo a | xargs git add"),
    ],
)
def test_an_expansion_that_could_spell_a_denied_command_is_asked(rules, unclear, clear):
    given = rules(allow=["bash:git *"], deny=["bash:git push --force*"])
    assert (given.run(unclear), given.run(clear)) == ("ask", "allow")


@pytest.mark.parametrize("mode", ["ask", "auto-edit", "yolo"])
def test_the_question_about_a_command_that_cannot_be_checked_is_binding(rules, mode):
    given = rules(deny=["bash:git push*"])
    short, long = (given.verdict("bash:" + "true;" * count, mode) for count in (10, 30_000))
    assert (short.effect, long.effect, long.binding) == ("allow", "ask", True)
