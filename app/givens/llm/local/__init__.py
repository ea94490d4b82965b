"""A small open model behind an OpenAI-compatible server on this machine, for use with no API key.

Only the child process imports the `local` extra, so this package imports quickly and without it.
"""

from givens.llm.local.errors import LocalModelError
from givens.llm.local.process import local_upstream

__all__ = ["LocalModelError", "local_upstream"]
