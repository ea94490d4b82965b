"""Which analyst style suits a model, as far as its name tells."""

import re
from typing import Literal, TypeAlias

AnalystStyle: TypeAlias = Literal["json", "questions"]

_MAX_SMALL_BILLIONS = 4
# "3b", "1.7B", "e2b", "8x7b" and "360m". One or two digits before an "m" are a context length.
_SIZE = re.compile(r"(?<![a-z\d])e?(?:(?:(?P<experts>\d+)x)?(?P<billions>\d+(?:\.\d+)?)b|\d{3}m)(?![a-z\d])")
# Small, though the name has no size. Ollama's default tags are among them.
_SMALL = re.compile(r"smollm|tinyllama|phi-?[34](\.5)?[-:]mini|(^|/)(llama3\.2|phi3(\.5)?|gemma3n?)(:latest)?$")
# Such a model thinks before every reply, so one form is much quicker than many questions.
# SmolLM3 can think too, but is left out: with its thinking off, it cannot fill in the form at all.
_THINKS = re.compile(r"think|reason|qwen3(?!.*instruct)|(?<![a-z\d])r1(?![a-z\d])")


def style_by_name(model: str) -> AnalystStyle:
    """Closed questions for a model that is known to be small, and the form for any other."""
    name = model.casefold()
    sizes = [int(size["experts"] or 1) * float(size["billions"] or 1) for size in _SIZE.finditer(name)]
    small = max(sizes) <= _MAX_SMALL_BILLIONS if sizes else _SMALL.search(name)
    return "questions" if small and not _THINKS.search(name) else "json"
