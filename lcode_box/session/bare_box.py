"""A box with no workspace, for an MCP server of the user's. No code of the repository gets near it."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lcode_box.box.box import Box
from lcode_box.box.gate.gate import Gate
from lcode_box.box.runs import Runs
from lcode_box.box.scratch import Scratch
from lcode_box.box.starter import Starter
from lcode_box.policy.judge import Policy
from lcode_box.store.folders import storing
from lcode_box.store.git.bridge import Bridge
from lcode_box.store.journal import Journal
from lcode_box.store.listing import Listing
from lcode_box.store.sessions import Stored
from lcode_box.store.workspace import Tree

if TYPE_CHECKING:
    from lcode_box.session.session import Session

_ROOT = "/empty"


@asynccontextmanager
async def bare_box(session: "Session", secrets: Mapping[str, str]) -> AsyncIterator[tuple[Runs, Box]]:
    async def judge(programs: Sequence[str], argv: Sequence[str]) -> str | None:
        for name, value in secrets.items():  # A decision is recorded with its command.
            argv = [word.replace(value, f"${{{name}}}") if value else word for word in argv]
        return await session.permissions.judge_exec(programs, argv)

    project, permissions, user, audit = session.project, session.permissions, session.user, session.audit
    stored = Stored(project.folder, isolated=True, parent=session.stored.id)
    tree = Tree(_ROOT, str(stored.live / "empty"), stored.live, stored.id)
    async with AsyncExitStack() as stack:
        scratch = stack.enter_context(closing(Scratch(stored, tree)))
        with storing(stored.live):
            (stored.live / "empty").mkdir()
        listing = stack.enter_context(closing(Listing(Policy([], _ROOT), tree)))
        bridge = stack.enter_context(closing(Bridge(_ROOT, tree.location, stored.git, listing.survey.restraints())))
        # The user's own image, and never one that the repository names or builds.
        settings = replace(
            session.box_settings, session=stored.id, image=project.options.image or project.config.image, own_image=None
        )
        starter = Starter(settings, tree, scratch, user.progress)
        box = Box(starter, scratch, Journal(listing, session.history, audit), bridge, audit, lambda: False, user.notice)
        stack.push_async_callback(box.aclose)
        stack.push_async_callback(Gate(box, project.policy, permissions.judge_connection, audit, user.notice).aclose)
        yield Runs(box, session.deadlines, judge, lambda _: None), box
