"""A client's own jobs, such as a title or a summary. They come under a chat's id, and are no turns.

A job is relayed and not recorded, so it passes the gate by. What only the app can send always makes one. What a user
could type makes one only while no declared prerequisite is open.
"""

import re

from givens.core.chat.history import History
from givens.core.chat.messages import Message, text_of
from givens.core.gate.policy import Policy
from givens.core.ledger.state import Ledger

_LEAST_QUOTED, _MOST_QUOTED = 12, 120
_LABELLED = re.compile(r"\n\W{0,4}\w{1,20}\W{0,2}[:：>\]](.+)")


def system_prompt_opens_a_job(history: History, policy: Policy) -> bool:
    return bool(policy.jobs) and any(_opens_with(message, policy.jobs) for message in history.system[:1])


def newest_message_opens_a_job(history: History, policy: Policy) -> bool:
    newest = (message for message in history.steps[-1].said if message["role"] == "user")
    return bool(policy.jobs) and any(_opens_with(message, policy.jobs) for message in newest)


def quotes_the_conversation(history: History, ledger: Ledger) -> bool:
    """Whether a request with no replies of its own is a transcript of the session's last exchange."""
    latest = [ledger.path[node] for node in ledger.nodes_since(ledger.turn.number)]
    if len(history.steps) > 1 or not (latest and latest[-1].is_reply):
        return False
    sent = _text(*history.system, *history.steps[0].said)
    asked, replied = (_squeezed(_text(*said.messages))[:_MOST_QUOTED] for said in (latest[0], latest[-1]))
    if not asked or _squeezed(_text(*history.steps[0].said)).startswith(asked):
        return False
    if replied and len(asked + replied) >= _LEAST_QUOTED and all(part in _squeezed(sent) for part in (asked, replied)):
        return True
    # Some transcripts have only the user's side. An edit of the first message would not put a label in front of it.
    lines = (_squeezed(found[1])[:_MOST_QUOTED] for found in _LABELLED.finditer(sent))
    return any(len(line) >= min(len(asked), _LEAST_QUOTED) and asked.startswith(line) for line in lines)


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


def _text(*messages: Message) -> str:
    return "\n".join(map(text_of, messages))


def _squeezed(text: str) -> str:
    return "".join(text.split())
