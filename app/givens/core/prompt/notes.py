"""What a brief says beside the conversation itself."""

from dataclasses import dataclass

from givens.core.chat.messages import Part
from givens.core.ledger.events import Decision
from givens.core.ledger.items import Item
from givens.core.ledger.state import Ledger, in_order
from givens.core.prompt import sections
from givens.core.prompt.additions import record_of, referred_to
from givens.core.prompt.changes import changes, leans_on_old_words
from givens.core.prompt.exchanges import Choice, Exchange
from givens.core.prompt.phrases import Phrases, bullets, paragraphs, section
from givens.core.prompt.view import PromptInputs
from givens.core.text.matching import clip

_REFERENCES = 12
_REFERENCE_LENGTH = 80


@dataclass(frozen=True, slots=True)
class Notes:
    text: str
    shows: tuple[str, ...]
    parts: tuple[Part, ...]


def for_brief(
    inputs: PromptInputs,
    decision: Decision,
    phrases: Phrases,
    exchanges: list[Exchange],
    choice: Choice,
    spoken: set[int],
) -> Notes:
    """`spoken` are the turns whose messages stand in the brief, in their places."""
    ledger, merged = inputs.ledger, choice.merged
    staying = [exchange for exchange in exchanges if exchange.turn not in choice.gone]
    own = [exchange for exchange in staying if exchange.goal == ledger.goal]
    unspoken = _unspoken(ledger, spoken, {exchange.turn for exchange in own} if merged else None)
    standing = [item for item in ledger.standing() if item.source.turn < ledger.turn.number and not merged]
    done = [item for item in unspoken if item.kind == "revision" and not item.declared]
    holding = [item for item in unspoken if item not in standing and item not in done]
    # A problem's corrections are applied in place, so a note is needed only if something still has the old value.
    holds_old = (
        not merged or inputs.summarised or any(e.acted or (e.reply and e.reply.node not in choice.dropped) for e in own)
    )
    fallen = [item for item in ledger.withdrawn() if item.goal in (ledger.goal, None)]
    fallen = fallen if holds_old else [item for item in fallen if leans_on_old_words(ledger, item)]
    broken = [item for item in ledger.current() if item.id in decision.items and decision.reason == "conflict"]
    trimmed = (ledger.works.get(target) for target in referred_to(ledger) if not inputs.summarised)
    text = paragraphs(
        _left_out(ledger, choice, phrases),
        record_of(inputs) if merged or choice.gone or len(inputs.copies) < len(ledger.path) else "",
        section(phrases.carried_out, sections.in_own_words(done, phrases)),
        section(phrases.earlier, sections.in_own_words(holding, phrases)),
        *(sections.quoted_reply(reply, phrases) for reply in trimmed if reply and reply.node not in inputs.copies),
        section(phrases.results, bullets(_results(ledger, decision))) if merged else "",
        changes(ledger, fallen, phrases),
        section(phrases.holds, bullets(item.statement for item in broken if item not in standing and not merged)),
        section(
            phrases.assumptions, bullets(i.text for i in ledger.raised() if i.status == "assumption" and i.declared)
        ),
        section(phrases.open, bullets(_open(ledger, decision))),
        phrases.assume if decision.assume else "",
        phrases.done if merged and any(e.acted or (e.reply and e.reply.kind == "report") for e in own) else "",
        phrases.latest if not merged and _is_about_the_latest(inputs, staying, choice) else "",
        sections.standing_instructions(standing, phrases),
    )
    shows = tuple(item.id for item in (*unspoken, *ledger.stated(None)))
    return Notes(text, shows, tuple(item.part for item in unspoken if item.part))


def _is_about_the_latest(inputs: PromptInputs, staying: list[Exchange], choice: Choice) -> bool:
    """Whether the last reply is in the brief and is a version of this draft, and the user asks for no earlier one."""
    ledger = inputs.ledger
    last = next((exchange.reply for exchange in reversed(staying) if exchange.reply), None)
    if last is None or last.node in choice.dropped or last.goal != ledger.goal or ledger.shape(inputs.shape) != "draft":
        return False
    # A bare /restart asks for a fresh answer, and not for this one to be kept.
    if not any(item.source.turn == ledger.turn.number for item in ledger.current() if item.source.role == "user"):
        return False
    pointed_at = {target for target in ledger.turn.reading.refers_to if target in ledger.works}
    return pointed_at <= {last.id}


def before_the_first_turn(ledger: Ledger) -> list[Item]:
    """What a person entered before the conversation began. It goes in front of the first message."""
    return in_order([i for i in ledger.items.values() if i.source.turn == 0 and i.is_stated and not i.part])


def _unspoken(ledger: Ledger, spoken: set[int], merged: set[int] | None) -> list[Item]:
    """What holds and is in none of the messages: a person entered it, or the client has trimmed its turn."""
    wanted = set(referred_to(ledger))
    if merged is not None and not wanted:
        return []
    reworded = {
        item.replaced_by for item in ledger.withdrawn() if item.source.role == "user" and item.source.turn in spoken
    }
    reworded |= {item.id for item in before_the_first_turn(ledger) if 1 in spoken}

    def is_missing(item: Item) -> bool:
        in_a_message = item.id in reworded if item.declared else item.source.turn in spoken
        if item.goal in (ledger.goal, None):
            return merged is None and not in_a_message
        return (
            (item.id in wanted or item.goal in wanted) and not in_a_message and item.source.turn not in (merged or ())
        )

    candidates = ledger.items.values() if wanted else (*ledger.stated(ledger.goal), *ledger.stated(None))
    return in_order(item for item in candidates if item.is_stated and is_missing(item))


def _left_out(ledger: Ledger, choice: Choice, phrases: Phrases) -> str:
    goals = dict.fromkeys(said.goal for said in ledger.path.values() if said.turn in choice.gone)
    names: list[str] = []
    for goal in [goal for goal in goals if not ledger.goals[goal].series][-_REFERENCES:]:
        material = [item.text for item in ledger.stated(goal) if item.kind == "material"]
        names += dict.fromkeys(filter(None, (ledger.goal_text(goal), *material[:1])))
    return section(phrases.left_out, bullets(" ".join(clip(name, _REFERENCE_LENGTH).split()) for name in names))


def _results(ledger: Ledger, decision: Decision) -> list[str]:
    if ledger.unread or decision.reason == "requested":
        return []
    results = ledger.results(ledger.goal)
    return list(dict.fromkeys(work.text for work in results if not work.stale))


def _open(ledger: Ledger, decision: Decision) -> list[str]:
    """A question on which the gate gave way is left out, or the model would ask it again."""

    def matters(item: Item) -> bool:
        if item.source.role == "analyst":
            return item.blocking and (decision.assume or item.id not in decision.released)
        if item.requirement and item.requirement.optional:
            return False
        return item.source.role in ("proxy", "profile", "rest") and item.id not in ledger.turn.reading.exempt

    return [item.text for item in ledger.raised() if item.status == "unconfirmed" and matters(item)]
