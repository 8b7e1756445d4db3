"""The front end, for the parts that only tell the user something or need a plain yes."""

from msgspec import Struct

from lcode_box.agent.events import FrontEnd, Notice, Progress


class User(Struct, frozen=True):
    front: FrontEnd

    def notice(self, text: str) -> None:
        self.front.show(Notice(text))

    def progress(self, text: str, done: int = 0, total: int = 0) -> None:
        self.front.show(Progress(text, done, total))

    async def confirm(self, question: str) -> bool | None:
        return await self.front.confirm(question) if self.front.can_ask else None
