"""The two ways in which an evaluation goes wrong."""


class EvalError(Exception):
    """The run cannot start or go on. The message is one sentence for the person who asked for it."""


class CallError(Exception):
    """A call to the model or the proxy failed. It ends one conversation, and is kept in the log."""
