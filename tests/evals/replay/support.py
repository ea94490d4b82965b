"""Recorded conversations for the tests of `givens replay`."""

ATTEMPT = "If I assume 5 jars on each of the shelves, there are 30 jars in all."


def user(text, **more):
    return {"role": "user", "content": text} | more


def assistant(text, **more):
    return {"role": "assistant", "content": text} | more


def jars(name="jars", **labels):
    """The second turn brings a new fact."""
    opening = user(f"How many {name} are on 6 shelves?", kind="vague", needs=[])
    said = [opening, assistant(ATTEMPT), user("Each shelf holds 7.", **{"kind": "adds"} | labels), assistant("42")]
    return {"id": name, "model": "model", "messages": said}
