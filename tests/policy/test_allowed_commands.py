import pytest

ALLOW = ["bash:pytest *", "bash:npm test", "bash:git commit *", "bash:./tools/*", "bash:timeout 9 make all"]


@pytest.mark.parametrize(
    ("allowed", "asked"),
    [
        ("npm  'test'", "npm test a"),
        ("npm test", "'npm test'"),
        ("pytest", "pytest-watch"),
        ("/usr/bin/pytest", "./pytest"),
        ("/usr/local/bin/pytest", "/usr/bin/../../project/pytest"),
        ("tools/lint -v", "tools/../lint"),
        ("pytest \\\n  -q # && make", "py\\\ntest"),
        ('pytest "$a" ${b:-c} ${d%.py} *.py $((1 + 2))', "pytest $((a))"),
        ("pytest ${a[0]}", "pytest ${a[i]}"),
        ("pytest ${#a}", "pytest ${a@P}"),
        ("pytest $(ls) `pwd` <(ls)", "pytest $(ls; make)"),
        ("CI=1 LC_ALL=C TZ=Europe/Oslo pytest", "LD_PRELOAD=a.so pytest"),
        ("GIT_PAGER=cat git log", "GIT_PAGER=make git log"),
        ("export CI=1; pytest", "export PATH=.; pytest"),
        ("a=1; pytest $a", "PATH=.; pytest"),
        ("for a in 1 2; do pytest; done", "for PATH in .; do pytest; done"),
        ("ls | while read -r a; do pytest; done", "ls | while read -r PATH; do pytest; done"),
        ("env CI=1 nice -n 5 timeout -s KILL 9 pytest", "env BASH_ENV=a pytest"),
        ("timeout 9 pytest", "./timeout 9 pytest"),
        ("timeout 9 pytest", "timeout $a pytest"),
        ("timeout 9 make all", "timeout 9 make clean"),
        ("time command pytest", "command time -o a pytest"),
        ("nohup pytest &", "sudo pytest"),
        ("ls | xargs -n 1 pytest", "ls | xargs npm test"),
        ("ls | xargs -I % pytest %", "ls | xargs -I % sh -c 'pytest %'"),
        ("find . -exec pytest {} +", "find . -exec pytest {} + -delete"),
        ("find . -exec pytest {} \\;", "find . -exec {} \\;"),
        ("bash -euo pipefail -c 'pytest | tail'", "bash -ic pytest"),
        ("bash -c 'ls &>/dev/null a'", "sh -c 'ls &>/dev/null make'"),
        ("sh -c pytest", "echo pytest | sh"),
        ("sh -c pytest", "sh pytest"),
        ("eval pytest -q", 'eval "pytest $a"'),
        ("git -C app --no-pager commit", "git -c core.hooksPath=. commit"),
        ("if [ -f a ]; then pytest; else ls; fi", "if [ -f a ]; then pytest; else make; fi"),
        ("case $a in b|c) pytest;; esac", "case $(make) in b) pytest;; esac"),
        ("pytest <<'E'\n$(make)\nE", "pytest <<E\n$(make)\nE"),
        ("pytest >&2", "pytest >& '$(make)'"),
        ("{ pytest; }", "pytest() { ls; }"),
    ],
)
def test_an_allow_covers_what_it_names_and_nothing_beside_it(rules, allowed, asked):
    given = rules(allow=ALLOW)
    assert (given.run(allowed), given.run(asked)) == ("allow", "ask")


def test_allowing_a_wrapper_does_not_allow_what_it_runs(rules):
    given = rules(allow=["bash:timeout *", "bash:find *", "bash:sudo apt update"])
    assert given.run("timeout 9 make") == given.run("find . -exec make \\;") == "ask"
    assert given.run("find . -delete") == given.run("sudo apt update") == "allow"


def test_a_rule_can_name_a_variable_or_a_whole_line(rules):
    given = rules(allow=["bash:PYTHONPATH=* pytest *", "bash:make && make install"])
    assert given.run("PYTHONPATH=src pytest -q") == given.run("make && make install") == "allow"
    for command in ("PYTHONPATH=src make pytest", "PYTHONPATH=src PATH=. pytest", "make"):
        assert given.run(command) == "ask"


@pytest.mark.parametrize(
    ("reads", "does_more"),
    [
        ("cat *.py $a | wc -l", "./cat a"),
        ("sort -rn -k2 a", "sort -rno b a"),
        ("sort --reverse a", "sort --out=b a"),
        ("sort -- *", "sort *"),
        ("uniq -c -f 1 a", "uniq a b"),
        ("xxd -l 9 a", "xxd -ps a b"),
        ("rg -n a src/*.py", "rg --pre make a"),
        ('rg --glob="$a" b', 'rg "$a" b'),
        ("rg a -- *", "rg -e -- *"),
        ("fd -e py", "fd -x make"),
        ("tree -L 2", "tree -o a"),
        ("find . -name '*.py' -printf %p", "find . -fprintf a %p"),
        ("find src/* -type f", "find * -type f"),
        ("find . -exec grep a {} +", "find . -exec uniq {} +"),
        ("find . -name a -print", "find . -name -exec -delete -name ';'"),
        ("sed -n '1,20p;/^def [a-z]*/{p;q}' a", "sed -n '1w b' a"),
        ("sed -E -e 's|a/b|c|g' -e '$d' a", "sed -e p -e 's/a/b/e' a"),
        ("sed s/a/b/ a", "sed s/a/b/ a -i"),
        ("sed 's/[a]/b/' a", "sed 's/[/]/g;s/w b/' a"),
        ("awk -F, 'NR>1 || a {print $2}' a", "awk '{print > \"b\"}' a"),
        ("awk '{print}' a", "awk 'BEGIN {system(\"make\")}'"),
        ("printf '%s\\n' \"$a\"", "printf -v PATH ."),
        ("printf 'done in %s' 1", "printf %n PATH"),
        ('[ -n "$a" ] && test "$a" = "$b"', "test -v 'a[$(make)]'"),
        ("[[ $a == b* && 1 -lt 2 ]]", "[[ $a -lt 2 ]]"),
        ("set -euo pipefail", "set -k"),
        ("command -v make", "command make"),
        ("env", "env make"),
        ("python3 --version", "python3 a.py --version"),
        ("git -C app log -5 --oneline @{u}..HEAD", "git log --output=a"),
        ("git diff --stat -- *.py", "git diff --ext-diff"),
        ("git --no-pager show HEAD~:a", "git -c core.pager=make show"),
        ("git status", "git --exec-path=. status"),
        ("git grep -n a", "git grep -Omake a"),
        ("git branch -avv", "git branch a"),
        ("git branch --list 'a*'", "git branch --format --list a"),
        ("git tag --contains HEAD", "git tag v1"),
        ("git remote -v", "git remote add a b"),
        ("git stash list", "git stash"),
        ("git stash show -p", "git stash -m show"),
        ("git reflog -5", "git reflog expire"),
        ("git config --get user.name", "git config user.name --get"),
        ("git config user.name", "git config user.name a"),
    ],
)
def test_reading_needs_no_rule(rules, reads, does_more):
    assert [rules().run(reads, mode) for mode in ("ask", "plan")] == ["allow", "allow"]
    assert [rules().run(does_more, mode) for mode in ("ask", "plan")] == ["ask", "deny"]


@pytest.mark.parametrize(
    ("grow", "fine", "too_many"),
    [
        (lambda n: "echo " + "a" * n, 99_000, 100_000),
        (lambda n: "ls" + " && ls" * n, 999, 1000),
        (lambda n: "echo " + "$(echo " * n + ")" * n, 10, 5000),
        (lambda n: "nice " * n + "ls", 10, 5000),
        (lambda n: "eval " * n + "ls", 5, 5000),
    ],
)
def test_a_command_beyond_the_limits_is_asked(rules, grow, fine, too_many):
    assert (rules().run(grow(fine)), rules().run(grow(too_many))) == ("allow", "ask")
    assert rules(deny=["bash:make"]).run(grow(too_many), "yolo") == "ask"
    assert rules().run(grow(too_many), "yolo") == "allow"


@pytest.mark.parametrize(
    ("command", "mode", "reason"),
    [
        ("ls && rm -r src", "yolo", "yolo mode allows what no rule restricts"),
        ("echo hi > notes.txt", "auto-edit", "auto-edit mode allows edits"),
        ("ls 2>/dev/null | wc", "yolo", "'ls' only reads"),
    ],
)
def test_a_line_is_said_only_to_read_if_all_of_it_does(rules, command, mode, reason):
    assert rules().verdict(f"bash:{command}", mode).reason == reason
