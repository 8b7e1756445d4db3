import os
import stat

from tests.scripted import call


def read(path, **more):
    return call("read_file", path=path, **more)


def edit(path, old, new, **more):
    return call("edit_file", path=path, old_string=old, new_string=new, **more)


def write(path, content):
    return call("write_file", path=path, content=content)


def test_a_change_keeps_the_mode_the_mark_and_the_line_endings(project):
    script = project.write("run.sh", b"\xef\xbb\xbfa\r\nb\r\n", mode=0o755)
    other = project.write("other.txt", b"\xef\xbb\xbfa\r\n", mode=0o640)
    done = project.run(
        read("run.sh") + read("other.txt"),
        edit("run.sh", "a\nb", "a\nnew\nb"),
        write("other.txt", "x\ny\n"),
        write("new/deep/file.txt", "made"),
    )
    assert done.results[0] == "1\ta\n2\tb"
    assert (script.read_bytes(), stat.S_IMODE(script.stat().st_mode)) == (b"\xef\xbb\xbfa\r\nnew\r\nb\r\n", 0o755)
    assert (other.read_bytes(), stat.S_IMODE(other.stat().st_mode)) == (b"\xef\xbb\xbfx\r\ny\r\n", 0o640)
    assert done.result["files_changed"] == ["new/deep/file.txt", "other.txt", "run.sh"]
    assert sorted(os.listdir(project.root)) == ["new", "other.txt", "run.sh"]


def test_a_file_is_changed_only_once_the_model_has_been_shown_it(project):
    file = project.write("a.py", "one\ntwo\n")
    states = []

    def then(reply):
        return lambda _: states.append(file.read_text()) or reply

    results = project.run(
        write("a.py", "blind"),
        read("a.py", limit=1) + edit("a.py", "one", "1") + write("a.py", "<result>"),
        write("a.py", "half blind"),
        then(read("a.py", offset=2)),
        write("a.py", "whole\n"),
    ).results
    assert ["not been shown" in result for result in results] == [True, False, False, False, True, False, False]
    assert ["before you saw the file" in result for result in results[2:4]] == [True, True]
    assert (states, file.read_text()) == (["one\ntwo\n"], "whole\n")


def test_a_file_that_changed_since_it_was_read_is_not_overwritten(project):
    file = project.write("a.py", "one\n")

    def user_saves(_):
        file.write_text("one\nthe user's\n")
        return write("a.py", "lost") + edit("a.py", "one", "1")

    results = project.run(
        read("a.py"), user_saves, read("a.py"), edit("a.py", "one", "1"), edit("a.py", "1", "2")
    ).results
    assert ["has changed since" in result for result in results] == [False, True, True, False, False, False]
    assert file.read_text() == "2\nthe user's\n"


def test_a_formatting_hook_does_not_force_a_second_read(project):
    project.configure('[[hooks]]\nevent = "after_tool"\ntools = ["edit_file"]\ncommand = "echo end >> {path}"')
    file = project.write("a.py", "one\n")
    results = project.run(read("a.py"), edit("a.py", "one", "1"), edit("a.py", "1", "2"), write("a.py", "x")).results
    assert file.read_text() == "2\nend\nend\n"
    assert "not been shown all" in results[3]


def test_each_cut_is_marked(project):
    project.write("long.txt", "".join(f"line {number}\n" for number in range(1, 50_001)))
    project.write("wide.txt", "x" * 5000)
    for number in range(600):
        project.write(f"many/{number:04}{'n' * 60}")
    long, last, wide, names, files, matches, wide_match = project.run(
        read("long.txt"),
        read("long.txt", offset=50_000),
        read("wide.txt"),
        call("list_dir", path="many"),
        call("glob", pattern="many/*"),
        call("grep", pattern="line"),
        call("grep", pattern="x", path="wide.txt"),
        flags=("--context", "100k"),
    ).results
    assert long.endswith(f"of 50000. Go on with offset={len(long.splitlines())}.]")
    assert last == "50000\tline 50000"
    assert wide.endswith("[... 3000 characters cut]")
    assert names.endswith("[... 100 more names cut]")
    assert files.endswith("more results cut. Narrow the search.]")
    assert matches.endswith("more results cut. Narrow the search.]")
    assert wide_match.endswith("[... omitted end of long line]")


def test_searches_skip_what_git_ignores_and_take_patterns_as_text(project):
    project.write(".gitignore", "build/\n")
    project.write("build/out.py", "Needle\n")
    project.write("src/b.py", "before\nNeedle\n--pre=sh\n")
    project.write("src/[id]/a.txt", "needle\r\n")
    project.write(".github/ci.yml", "needle\n")
    project.commit()
    assert project.run(
        call("glob", pattern="**/*.py"),
        call("glob", pattern="*.txt", path="src"),
        call("glob", pattern="*.rs"),
        call("glob", pattern="**/*"),
        call("glob", pattern="src/*"),
        call("glob", pattern="*/a.txt", path="src"),
        call("grep", pattern="needle$", ignore_case=True),
        call("grep", pattern="Needle", glob="*.py", context=1),
        call("grep", pattern="--pre=sh"),
        call("grep", pattern="absent"),
        call("list_dir", path="src"),
        flags=(),
    ).results == [
        "src/b.py",
        "src/[id]/a.txt",
        "No file matches.",
        ".github/ci.yml\n.gitignore\nsrc/[id]/a.txt\nsrc/b.py",
        "src/b.py",
        "src/[id]/a.txt",
        ".github/ci.yml:1:needle\nsrc/[id]/a.txt:1:needle\nsrc/b.py:2:Needle",
        "src/b.py-1-before\nsrc/b.py:2:Needle\nsrc/b.py-3---pre=sh",
        "src/b.py:3:--pre=sh",
        "No match.",
        "[id]/\nb.py",
    ]


def test_what_cannot_be_read_or_written_gets_a_reason(project):
    project.write("image.png", b"\x89PNG\0\0")
    project.write("fixed.txt", "a", mode=0o444)
    project.write("folder/a")
    os.mkfifo(project / "pipe")
    with (project / "huge").open("wb") as file:
        file.truncate(40 << 20)
    cases = [
        (read("absent"), "No such file"),
        (read("folder"), "Is a folder"),
        (read("pipe"), "Not a regular file"),
        (read("/dev/zero"), "Not a regular file"),
        (read("image.png"), "not UTF-8 text"),
        (read("huge"), "Larger than"),
        (read("a\0b"), "null"),
        (read("fixed.txt", offset=9), "only 1 lines"),
        (read("fixed.txt"), "1\ta"),
        (write("fixed.txt", "b"), "Permission denied"),
        (write("/usr/x", "b"), "read-only in the box"),
        (write("new/", ""), "a folder's path"),
        (edit("absent", "a", "b"), "No such file"),
        (call("grep", pattern="("), "regex"),
        (call("glob", pattern="*", path="absent"), "No such file"),
    ]
    results = project.run(*(reply for reply, _ in cases)).results
    assert [(want, got) for (_, want), got in zip(cases, results, strict=True) if want not in got] == []


def test_a_missing_file_comes_with_its_namesakes_but_not_those_that_need_a_yes(project):
    for folder in ("app", "tests", "private"):
        project.write(f"{folder}/[id].py")
    calls = read("/wrong/app/[id].py"), edit("test/[id].py", "a", "b"), read("other.py")
    assert project.run(*calls, flags=("--yolo", "--ask", "read:private/**")).results == [
        "Error: No such file or directory. Did you mean app/[id].py or tests/[id].py?",
        "Error: No such file or directory. Did you mean tests/[id].py or app/[id].py?",
        "Error: No such file or directory. Find it with glob or list_dir.",
    ]


def test_a_missing_file_without_a_namesake_comes_with_its_neighbours(project):
    for name in ("test_fees.py", "data.bin", "test_private.py", ".env", "deep/test_mail.py"):
        project.write(f"tests/{name}")
    calls = read("tests/test_main.py"), read("absent/test_main.py"), call("list_dir", path="tests/data.bin")
    assert project.run(*calls, flags=("--yolo", "--ask", "read:*private*")).results == [
        "Error: No such file or directory. The closest names in its folder: tests/test_fees.py, tests/data.bin.",
        "Error: No such file or directory. Find it with glob or list_dir.",
        "Error: That is a file. Use read_file.",
    ]


def test_wrong_arguments_name_the_fault_and_the_right_form(project):
    project.write("a.py", "a\nb\n")
    unknown, misnamed, mistyped, lenient, todos = project.run(
        call("open", path="a.py"),
        call("edit_file", path="a.py", old="a", new="b"),
        call("bash", command=["ls"]),
        read("a.py", offset="2", limit=None),
        call("todo_write", todos=[{"content": "Read", "status": "completed"}, {"content": "Fix"}]),
    ).results
    assert "no tool 'open'. Use one of: read_file" in unknown
    assert "old_string: Field required" in misnamed
    assert misnamed.endswith("Call edit_file(path, old_string, new_string, replace_all?).")
    assert "command: Input should be a valid string" in mistyped
    assert (lenient, todos) == ("2\tb", "[x] Read\n[ ] Fix")


def test_a_search_of_the_whole_box_is_refused(project):
    project.write("a.py", "needle")
    calls = [call(tool, pattern="a.py", path="/") for tool in ("glob", "grep")]
    *refused, found = project.run(*calls, call("glob", pattern="a.py", path=".")).results
    assert ([text.startswith("Error: / is the whole box") for text in refused], found) == ([True, True], "a.py")
