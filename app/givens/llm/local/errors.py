"""What can go wrong with the local model."""


class LocalModelError(Exception):
    """The local model cannot be started. The message is one sentence for the person who asked for it."""


class RequestError(Exception):
    """The client sent a request that cannot be served, which the server answers with a 400."""

    def __init__(self, message: str, *, param: str | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.param = param
        self.code = code


class EngineError(Exception):
    """The engine failed on a valid request, which the server answers with a 500."""
