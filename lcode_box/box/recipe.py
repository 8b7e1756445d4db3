"""A Dockerfile of the repository, and what its build may see."""

import hashlib

from msgspec import Struct


class Recipe(Struct, frozen=True):
    dockerfile: str
    text: bytes
    """The Dockerfile as it was trusted."""
    context: str
    arguments: dict[str, str]
    target: str | None

    def tag(self, root: str) -> str:
        """Of one workspace only, since the image holds files of it."""
        return f"lcode-box-project:{hashlib.sha256(ascii((root, self)).encode()).hexdigest()[:16]}"
