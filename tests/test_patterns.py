"""Before 3.11.5, Python lets `(?:...)*+` keep the part of a last round that failed. It reads `(?>...)*+` rightly."""

import ast
import re
from pathlib import Path

import lcode_box

_PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?>|\(|\)(?:(?:[*+?]|\{[0-9,]+\})\+)?", re.DOTALL)


def has_plain_possessive_group(pattern):
    opened = []
    for piece in _PIECE.findall(pattern):
        if piece.startswith("("):
            opened.append(piece)
        elif piece.startswith(")") and opened and opened.pop() == "(" and piece != ")":
            return True
    return False


def texts(file):
    """Each string, with the parts of a formatted one put together."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.JoinedStr):
            yield "".join(part.value for part in node.values if isinstance(part, ast.Constant))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
            yield node.value if isinstance(node.value, str) else node.value.decode("latin-1")


def test_each_group_that_is_repeated_possessively_is_atomic():
    assert [*map(has_plain_possessive_group, ["(?:a(b)[)])*+", "(?>a(b)[)])*+"])] == [True, False]
    files = Path(lcode_box.__file__).parent.rglob("*.py")
    assert [(file.name, text) for file in files for text in texts(file) if has_plain_possessive_group(text)] == []
