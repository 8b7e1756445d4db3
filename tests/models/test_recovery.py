import json
import random

import pytest

from lcode_box.models.chat import ToolSchema
from lcode_box.models.recovery import UNCLEAR, UNREADABLE, Recovered, recover
from tests.models.talk import TOOLS

CALL = '{"name": "bash", "arguments": {"command": "ls"}}'
XML = "<function=bash>\n<parameter=command>\nls\n</parameter>\n</function>"
LS = ("bash", {"command": "ls"})


@pytest.mark.parametrize(
    "text",
    [
        CALL,
        f"[{CALL}]",
        f"{CALL}\n</tool_call>",
        f"<tool_call>\n{CALL}",
        f"<tool_call>\n{CALL}\n</tool_call>",
        f"<tools>{CALL}</tools>",
        f"<tool>\n{CALL}\n</tool>",
        f"[TOOL_CALLS][{CALL}]",
        f"```json\n{CALL}\n```",
        f"```xml\n<tool_call>{CALL}</tool_call>\n```",
        f"<tool_call>\n```json\n{CALL}\n```\n</tool_call>",
        '{"arguments": {"command": "ls"}, "name": "bash"}',
        '{"name": "bash", "parameters": {"command": "ls"}}',
        '{"name": "bash", "command": "ls"}',
        r'{"type": "function", "function": {"name": "bash", "arguments": "{\"command\": \"ls\"}"}}',
        XML,
        f"{XML}\n</tool_call>",
        f"<tool_call>\n{XML}\n</tool_call>",
        "<function=bash><parameter=command>ls</parameter>",
        '<function=bash>{"command": "ls"}</function>',
    ],
)
def test_a_call_on_its_own_is_recovered(text):
    assert recover(text, TOOLS) == Recovered("", [LS])


@pytest.mark.parametrize(
    ("text", "left", "count"),
    [
        (f"Let me look.\n{CALL}", "Let me look.", 1),
        (f"Let me look. {CALL}</tool_call>", "Let me look.", 1),
        (f"It looks like the example fails:\n{XML}", "It looks like the example fails:", 1),
        (f"{XML}\nThat lists them.", "That lists them.", 1),
        (f"```py\nx = {{'a': 1}}\n```\n{XML}", "```py\nx = {'a': 1}\n```", 1),
        (f"First:\n{XML}\nThen:\n{XML}", "First:\nThen:", 2),
        (f"```json\n{CALL}\n{CALL}\n```", "", 2),
    ],
)
def test_the_prose_around_a_call_is_kept(text, left, count):
    assert recover(text, TOOLS) == Recovered(left, [LS] * count)


@pytest.mark.parametrize(
    "text",
    [
        f"A request is\n```json\n{CALL}\n```\nand the server runs it.",
        f"A request is\n{CALL}\nand the server runs it.",
        f"The model writes\n```\n{XML}\n```\nand stops.",
        f"For example:\n```json\n{CALL}\n```",
        f"Send `{CALL}`",
        f"It sends <tool_call>{CALL}</tool_call> and waits.",
        "Calls go between <tool_call> and </tool_call> there.",
        "It fails on <function=bash> tags.",
        '{"name": "my-package", "version": "1.0"}',
        '{"name": "other", "arguments": {}}',
        '{"name": "bash", "description": "Run a command.", "parameters": {}}',
        f'{{"log": [{CALL}]}}',
        "<tools>\n<tool>maven</tool>\n</tools>",
    ],
)
def test_an_answer_that_only_shows_a_call_stays_an_answer(text):
    assert recover(text, TOOLS) == Recovered(text)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (f"The file says\n```json\n{CALL}\n```", UNCLEAR),
        (f"The file says {CALL}", UNCLEAR),
        (f"{CALL}\nis what it sent.", UNCLEAR),
        (f"Write\n{XML}\nto list files.", UNCLEAR),
        (f"For example:\n{XML}", UNCLEAR),
        (f"<tool_call>{CALL[:-1]}</tool_call>", UNREADABLE),
        (f"<tool_call>{CALL}}}</tool_call>", UNREADABLE),
        (f"{CALL[:-1]}", UNREADABLE),
        (f"{XML}\n<tool_call>{CALL[:-3]}", UNREADABLE),
        ("<tool_call>bash(command='ls')</tool_call>", UNREADABLE),
        ('<tool_call>{"name": "bash", "arguments": {"timeout": NaN}}</tool_call>', UNREADABLE),
        *((CALL.replace("ls", rf"grep '\d\{rest}'"), UNREADABLE) for rest in [*"\\/bfnrt", "u00e9"]),
        (CALL.replace("ls", r"echo \'a\'"), UNREADABLE),
        (CALL.replace("ls", "\0\\;"), UNREADABLE),
        ("<function=bash>\n<parameter=command>\nrm -r bui", UNREADABLE),
        (
            "<function=bash>\n<parameter=command>\nls\n<parameter=timeout>\n5\n</parameter></function>",
            UNREADABLE,
        ),
        (
            f"<tool>{CALL.replace('bash', 'zsh')}</tool>",
            "There is no tool zsh. The tools are: bash, list_dir.",
        ),
        (XML.replace("bash", "zsh"), "There is no tool zsh. The tools are: bash, list_dir."),
    ],
)
def test_a_doubtful_call_is_asked_for_again(text, fault):
    assert recover(text, TOOLS) == Recovered(text, [], fault)


@pytest.mark.parametrize(
    ("spelt", "arguments"),
    [
        ('{"command": "echo None", "timeout": None, "background": True}', {"timeout": None, "background": True}),
        (r'{"command": "find -exec grep \"\d\.\" {} \;"}', {"command": r'find -exec grep "\d\." {} \;'}),
        (r'{"command": "echo\b", "timeout": None}', {"command": "echo\b", "timeout": None}),
    ],
)
def test_pythons_literals_and_a_lone_backslash_are_read_as_they_are_meant(spelt, arguments):
    text = f'<tool_call>{{"name": "bash", "arguments": {spelt}}}</tool_call>'
    meant = ("bash", {"command": "echo None"} | arguments)
    assert recover(f"{text}\n{text}\n<tool_call>{CALL}", TOOLS) == Recovered("", [meant, meant, LS])


def test_nothing_is_a_call_when_no_tools_were_offered():
    assert recover(XML, []) == Recovered(XML)


def xml(name, arguments):
    parameters = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments.items())
    return f"<function={name}>\n{parameters}</function>"


def test_xml_values_are_typed_by_the_schema():
    given = {"command": " 5", "timeout": "5", "background": "True", "env": '["A"]', "extra": "5"}
    typed = {"command": " 5", "timeout": 5, "background": True, "env": ["A"], "extra": "5"}
    assert recover(xml("bash", given), TOOLS).calls == [("bash", typed)]
    assert recover(xml("bash", {"timeout": "soon"}), TOOLS).calls == [("bash", {"timeout": "soon"})]
    assert recover(xml("list_dir", {}), TOOLS).calls == [("list_dir", {})]


SCRAPS = [
    "<tool_call>",
    "</tool_call>",
    "<tools>",
    "<function=bash>",
    "</function>",
    "```",
    "`",
    CALL,
    '{"a":',
]
SCRAPS += ["{", "}", "[", "]", '"', "\\", "\n", " ", "word", "é", "1"]
XML_SCRAPS = ["<parameter=command>", "</parameter>"]


def test_any_argument_survives_and_no_text_breaks_the_reader():
    rng = random.Random(7)
    for _ in range(1500):
        arguments = {
            "command": "".join(rng.choices(SCRAPS, k=rng.randrange(12))),
            "timeout": rng.randrange(99),
        }
        spelt = json.dumps({"name": "bash", "arguments": arguments}, indent=rng.choice([None, 2]))
        for text in spelt, f"```json\n{spelt}\n```", f"Now:\n<tool>{spelt}</tool>", xml("bash", arguments):
            assert recover(text, TOOLS).calls == [("bash", arguments)], text

        noise = "".join(rng.choices(SCRAPS + XML_SCRAPS, k=rng.randrange(16)))
        found = recover(noise, TOOLS)
        assert not (found.calls and found.fault), noise
        assert found.calls or found.text == noise
        assert all(name == "bash" for name, _ in found.calls), noise


@pytest.mark.parametrize(
    "unit",
    ['{"a":', "[ ", " ", "\n", "`", "<tool_call>", "<function=bash>", "<parameter=a>", "</parameter> "],
)
def test_a_long_run_of_one_scrap_is_no_call(unit):
    """At this size a quadratic reader would not finish."""
    for opening in "", "```\n<tool_call>x", "<function=bash><parameter=command>":
        assert not recover(opening + unit * (300_000 // len(unit)) + "x", TOOLS).calls


@pytest.mark.parametrize("fields", [{"arguments": {"arguments": "-v"}}, {"arguments": "-v"}])
def test_a_tool_may_have_a_parameter_named_arguments(fields):
    tool = ToolSchema("make", "", {"properties": {"arguments": {"type": "string"}}})
    assert recover(json.dumps({"name": "make", **fields}), [tool]) == Recovered("", [("make", {"arguments": "-v"})])
