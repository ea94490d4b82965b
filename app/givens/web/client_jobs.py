"""Recognise a client's own housekeeping, such as a title or a summary. It comes under a chat's id, and is no turn."""

import re
from collections.abc import Mapping
from itertools import takewhile

from givens.core.chat.messages import Message, is_system, text_of
from givens.core.gate.policy import Policy
from givens.service.turn.plan import Chat

_OPENING = 600
"""A job says what it is within this many characters. Further on, a text may only be quoting one."""
_CODEX_JOBS = ("compact", "memory_consolidation")

_TALK = r"(?:conversation|chat|session|thread|dialogue|transcript)s?"
# "A title for this chat app" is somebody's real request.
_THIS_TALK = (
    rf"(?:this|these|the|our|a|an|each)(?: [\w'-]+){{0,2}} {_TALK}(?: history)?"
    r"(?= *(?:[^\w '-]|$)| (?:so far|above|below|that|in|with|based|between|using|from|and|to|as|for|about)\b)"
)
_TITLE = (
    rf"(?:titles?|headline|name)\b[^.?\n]{{0,80}}\b(?:for|of|summari[sz]ing|describing|captur\w+) {_THIS_TALK}"
    rf"|give (?:this|the|our) {_TALK} an? (?:[\w,-]+ ){{0,3}}(?:title|name)\b|(?:title|name) {_THIS_TALK}"
    rf"|(?:generate|write|create|suggest)s? (?:[\w,-]+ ){{0,4}}{_TALK} titles?\b"
)
_SUMMARY = rf"(?:summari[sz]|condens|compact|compress)\w* (?:{_THIS_TALK}|{_TALK}\b(?! \w))|summary of {_THIS_TALK}"

_JOBS_OWN_PROMPT = re.compile(
    rf"\b(?:{_TITLE}|{_SUMMARY}|title generator|new conversation topic|naming a coding session)"
    r"|\b(?:generate|generates|write|writes)\b[^.\n]{0,40}\bcommit messages?\b[^.]{0,80}\b(?:diffs|changes)\b",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n")
_FOR_LATER = re.compile(
    r"\b(?:when|whenever|if asked|at the end|after|before|once|later|never|not|can|may|also)\b", re.IGNORECASE
)
_ASKS_FOR_TITLE = re.compile(
    rf"\s*(?:please )?(?=(?:give|title|name|generate|write|create|suggest|provide|come up)\b)"
    rf"[^.?\n]{{0,60}}?\b(?:{_TITLE})",
    re.IGNORECASE,
)
_TEMPLATES = re.compile(
    # Claude Code
    r"^Your task is to create a detailed summary of (?:the|this) (?:conversation|recent portion)"
    r"|^\[SUGGESTION MODE:|^The user stepped away and is coming back\. Recap"
    # Codex
    r"|^You are performing a CONTEXT CHECKPOINT COMPACTION"
    # Cline
    r'|^<explicit_instructions type="(?:summarize_task|condense)">'
    # OpenCode
    r"|^Provide a detailed prompt for continuing our conversation",
    re.MULTILINE | re.IGNORECASE,
)


def is_client_job(headers: Mapping[str, str], chat: Chat, policy: Policy) -> bool:
    """A job passes the gate by. Where prerequisites are declared, words that a user could type make none."""
    if headers.get("x-openai-subagent") in _CODEX_JOBS:
        return True
    if policy.jobs and text_of(chat.messages[0]).lstrip().startswith(policy.jobs):
        return True
    newest = [m for m in takewhile(lambda m: m["role"] != "assistant", reversed(chat.messages)) if m["role"] == "user"]
    if not newest:
        return False
    alone = all(message["role"] != "assistant" for message in chat.messages)
    if alone and (text := text_of(newest[0])).startswith("### Task:") and "<chat_history>" in text:
        return True
    # An app whose prompt speaks of summaries may still be holding a conversation, and then has replies or tools.
    if alone and (chat.needs_data or not chat.tools):
        system = (text for message in filter(is_system, chat.messages) for text in _openings(message))
        sentences = (sentence for text in system for sentence in _SENTENCE_END.split(text))
        if any(_JOBS_OWN_PROMPT.search(sentence) and not _FOR_LATER.search(sentence) for sentence in sentences):
            return True
    if policy.prerequisites:
        return False
    asked = newest if alone else newest[:1]
    return any(map(_TEMPLATES.search, _openings(newest[0]))) or any(
        _ASKS_FOR_TITLE.match(text) for message in asked for text in _openings(message)
    )


def _openings(message: Message) -> list[str]:
    content = message.get("content")
    texts = (
        [part["text"] for part in content if part["type"] == "text"] if isinstance(content, list) else [content or ""]
    )
    return [text[:_OPENING] for text in texts]
