"""What the proxy says to the user in the model's place: the gate's questions, and the recap."""

from collections.abc import Sequence
from string import Template

from givens.core.ledger.events import Decision
from givens.core.ledger.items import Item
from givens.core.ledger.state import Ledger
from givens.core.prompt.phrases import Phrases, bullets, language_of, paragraphs, phrases_for, section, shipped
from givens.core.text.matching import clip

_MATERIAL_LENGTH = 120


def block_text(ledger: Ledger, decision: Decision) -> str:
    """A found question is not put twice in the same words, unless the language has no others. A declared one is."""
    phrases, progress = phrases_for(ledger), ledger.progress
    items = [ledger.items[item] for item in decision.items]
    asked = progress.asked if language_of(ledger) in shipped() else ()
    questions = [_with_reason(item, phrases) for item in items if item.declared or item.text not in asked]
    if not questions:
        return phrases.noted[(progress.blocks - 1) % len(phrases.noted)]
    if progress.blocks >= len(phrases.ask) and not any(item.declared for item in items):
        # By now the user should know the way out.
        return _asking(ledger, phrases.noted[0], questions)
    return _asking(ledger, phrases.ask[min(progress.blocks, len(phrases.ask) - 1)], questions)


def _with_reason(question: Item, phrases: Phrases) -> str:
    needs = question.requirement
    if not (needs and question.unfit and (misfit := needs.misfit(question.unfit))):
        return question.text
    known = {"given": question.unfit, "min": needs.min, "max": needs.max, "values": ", ".join(needs.values)}
    return f"{question.text} {Template(phrases.unfit[misfit]).substitute(known)}"


def hold_text(ledger: Ledger, questions: Sequence[str]) -> str:
    return _asking(ledger, phrases_for(ledger).hold, questions)


def recap_text(ledger: Ledger) -> str:
    phrases, goal = phrases_for(ledger), ledger.goal_text()
    current = [item for item in ledger.current() if item.kind != "remark"]

    def listed(title: str, items: list[Item]) -> str:
        lines = (clip(item.text, _MATERIAL_LENGTH) if item.kind == "material" else item.statement for item in items)
        return section(f"{title}:", bullets(lines))

    confirmed = [item for item in current if item.status == "confirmed"]
    stated_goal = next((item for item in confirmed if item.kind == "goal" and item.text == goal), None)
    return paragraphs(
        f"{phrases.goal}: {goal}" if stated_goal else "",
        listed(phrases.confirmed, [item for item in confirmed if item is not stated_goal])
        if confirmed
        else phrases.nothing,
        listed(phrases.unconfirmed, [item for item in current if item.status == "unconfirmed"]),
        listed(phrases.assumed, [item for item in current if item.status == "assumption"]),
    )


def _asking(ledger: Ledger, lead: str, questions: Sequence[str]) -> str:
    # In a language with no wording of its own, the bare questions read better than an English lead.
    return section(lead, bullets(questions)) if language_of(ledger) in shipped() else "\n".join(questions)
