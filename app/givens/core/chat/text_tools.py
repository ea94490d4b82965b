"""Agents that call tools in the text of a reply, as XML, and send the output back as a user's message."""

import re

_CALL = re.compile(
    r"<(?P<name>[a-z]+(?:[_-][a-z]+)+|invoke)(?:\s[^<>\n]*)?>\s*(?:<\w|\{)(?=.*</(?P=name)>\s*\Z)", re.DOTALL
)
_OUTPUT = re.compile(
    r"\s*(?:\[[^\n]{1,300}\]|<(?:tool|function)[\w-]*[\s>]|<[\w-]*(?:result|output)s?[\s>]|Observation:)"
)
_OWN_WORDS = re.compile(r"<(feedback|answer|user_message|task)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_TO_THE_USER = re.compile(r"\bask|completion|respond")
_CLOSING_TAG = re.compile(r"</([\w-]+)>\s*\Z")


def ends_in_a_call(reply: str) -> bool:
    closing = _CLOSING_TAG.search(reply[-80:])
    start = reply.rfind(f"<{closing[1]}") if closing else -1
    return start >= 0 and _CALL.match(reply, start) is not None


def turns_to_the_user(call: str) -> bool:
    """Such an agent asks a question, and even gives its final answer, through a tool."""
    closing = _CLOSING_TAG.search(call[-80:])
    return bool(closing and _TO_THE_USER.search(closing[1]))


def is_output(text: str) -> bool:
    """For a message that follows a call."""
    return _OUTPUT.match(text) is not None


def own_words(call: str, output: str) -> str:
    """What a person typed, where the agent has wrapped it in a tool's output.

    Only a tool that turns to the user can bring any. In another's output, the same tags may come from a file.
    """
    if not turns_to_the_user(call):
        return ""
    return "\n".join(found[2].strip() for found in _OWN_WORDS.finditer(output))
