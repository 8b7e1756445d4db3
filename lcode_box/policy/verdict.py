"""What the policy says about an action."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from lcode_box.policy.rules import Effect, Rule


class Verdict(Struct, frozen=True):
    effect: Effect
    reason: str
    """A clause for the user and the model. It names the rule and its source, if a rule decided."""
    rule: Rule | None = None
    binding: bool = False
    """An ask that neither a hook nor a mode can skip."""
    suggestions: tuple[str, ...] = ()
    """For an ask: allow rules that together would allow the action. Empty if none can."""
    harmless: bool = False
    """An allow for a part that changes nothing. It speaks for the action only if no part does more."""


def by_rule(rule: Rule, subject: str) -> Verdict:
    verb = {"allow": "allows", "ask": "asks before", "deny": "denies"}[rule.effect]
    return Verdict(rule.effect, f"the rule '{rule}' ({rule.source}) {verb} {subject}", rule, rule.effect == "ask")


def strictest(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict on an action from those on its parts, of which there is at least one."""
    verdicts = list(verdicts)
    worst = max(
        verdicts, key=lambda v: (v.effect == "deny", v.effect == "ask", v.binding, bool(v.rule), not v.harmless)
    )
    if worst.effect != "ask":
        return worst
    needs = [verdict.suggestions for verdict in verdicts if verdict.effect == "ask"]
    together = dict.fromkeys(rule for rules in needs for rule in rules) if all(needs) else {}
    return replace(worst, suggestions=tuple(together))
