"""A client's own jobs, such as a title or a summary. They come under a chat's id, and are no turns.

A job is relayed and not recorded, so it passes the gate by. What only the app can send always makes one. What a user
could type makes one only while no declared prerequisite is open.
"""

from givens.core.chat.history import History
from givens.core.chat.messages import Message, text_of
from givens.core.gate.policy import Policy
from givens.core.ledger.state import Ledger

_LEAST_QUOTED, _MOST_QUOTED = 12, 120


def system_prompt_opens_a_job(history: History, policy: Policy) -> bool:
    return bool(policy.jobs) and any(_opens_with(message, policy.jobs) for message in history.system[:1])


def newest_message_opens_a_job(history: History, policy: Policy) -> bool:
    newest = (message for message in history.steps[-1].said if message["role"] == "user")
    return bool(policy.jobs) and any(_opens_with(message, policy.jobs) for message in newest)


def quotes_the_conversation(history: History, ledger: Ledger) -> bool:
    """Whether a request with no replies of its own holds the session's last exchange, as any transcript does."""
    latest = [ledger.path[node] for node in ledger.nodes_since(ledger.turn.number)]
    if len(history.steps) > 1 or not (latest and latest[-1].is_reply):
        return False
    sent = _squeezed(*history.system, *history.steps[0].said)
    quotes = [_squeezed(*said.messages)[:_MOST_QUOTED] for said in (latest[0], latest[-1])]
    # A regenerated reply can be in the question that it answers.
    is_repeat = _squeezed(*history.steps[0].said) == _squeezed(*latest[0].messages)
    return not is_repeat and len("".join(quotes)) >= _LEAST_QUOTED and all(quote and quote in sent for quote in quotes)


def open_questions(ledger: Ledger, policy: Policy) -> list[str]:
    """Of the declared prerequisites, those that are not met, even if the ledger has yet to hear of them."""
    if policy.gate == "off":
        return []
    known = {item.requirement.name for item in ledger.items.values() if item.requirement}
    unheard = (prerequisite.question for prerequisite in policy.prerequisites if prerequisite.name not in known)
    return [*(item.text for item in ledger.prerequisites() if item.declared), *unheard]


def _opens_with(message: Message, openings: tuple[str, ...]) -> bool:
    content = message.get("content")
    texts = [part.get("text", "") for part in content] if isinstance(content, list) else [content or ""]
    return any(text.lstrip().startswith(openings) for text in texts)


def _squeezed(*messages: Message) -> str:
    return "".join("".join(map(text_of, messages)).split())
