"""`doctor`."""

from collections import Counter
from typing import Annotated

import typer
from msgspec.structs import asdict

from lcode_box.cli.flags import HERE, Folder, Image, Json, Trust
from lcode_box.ui.text import say, spelled_out


def doctor(
    as_json: Json = False,
    folder: Folder = HERE,
    model: Annotated[str | None, typer.Option("-m", "--model", metavar="NAME", help="Check this model.")] = None,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="Check this OpenAI-style server.")] = None,
    image: Image = None,
    trust: Trust = False,
) -> None:
    """Check all that a session needs, and say how to mend what is wrong. Builds and downloads nothing."""
    import asyncio

    from lcode_box.cli.checks import examine
    from lcode_box.cli.findings import Finding, Findings
    from lcode_box.config.project import Options
    from lcode_box.ui.json_lines import emit

    counts: Counter[str] = Counter()

    def show(finding: Finding) -> None:
        counts[finding.status] += 1
        if as_json:
            return emit(asdict(finding))
        message = spelled_out(finding.message).replace("\n", "\n" + " " * 17)
        return say(f"{finding.status:5} {finding.check:10} {message}")

    asyncio.run(examine(Options(folder, trust=trust, image=image, model=model, base_url=base_url), Findings(show)))
    if not as_json:
        skipped = f", {counts['skip']} not checked" if counts["skip"] else ""
        say(f"\n{counts['fail'] or 'None'} failed, {counts['warn'] or 'none'} to note{skipped}.")
    raise typer.Exit(1 if counts["fail"] else 0)
