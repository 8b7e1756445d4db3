"""What the user is asked before a session opens, and told when it ends."""

from lcode_box.agent.events import FrontEnd, Notice
from lcode_box.config.project import Options, Project
from lcode_box.session import Session
from lcode_box.store.audit import audit_file
from lcode_box.store.sessions import running_sessions

BUSY = "Another session is working in this folder, and each would see the other's changes as they happen."


def is_busy(project: Project) -> bool:
    # One without an audit has only had its head start.
    others = (each for each in running_sessions(project.folder) if audit_file(project.folder, each.id).exists())
    return not project.session.isolated and any(not session.isolated for session in others)


async def offer_isolation(project: Project, front: FrontEnd) -> Project:
    if is_busy(project):
        front.show(Notice(BUSY))
        if front.can_ask and project.options.resume is None:
            project.session.isolated = await front.confirm("Work on a private copy?")
    return project


def how_to_apply(session: Session) -> str:
    name = session.stored.id
    return f"This session is isolated. `lcode-box diff {name}` shows its work, and `lcode-box apply {name}` merges it."


async def with_trust(options: Options, front: FrontEnd) -> Project:
    project = Project(options)
    offer = project.settings.untrusted
    question = f"This repository has settings of its own.\n\n{offer and offer.describe()}\n\nTrust them?"
    if offer and front.can_ask and await front.confirm(question):
        offer.grant()
        return Project(options)
    return project


def farewell(session: Session) -> str:
    return how_to_apply(session) if session.stored.isolated else "`lcode-box run -c` goes on with this session."
