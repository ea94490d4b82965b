"""Figures beside their targets, as the rows of a Markdown table."""


class Report:
    def __init__(self, *, beside: bool = True) -> None:
        """`beside`: with a column for LiteLLM."""
        self.missed, self._beside = 0, beside
        self._print("", "Givens", "LiteLLM", "Target", "")
        self._print(*["---"] * 5)

    def at_most(self, name: str, value: float, target: float, unit: str, theirs: float | None = None) -> None:
        self._row(name, value, unit, theirs, f"≤ {_shown(target, unit)}", value <= target)

    def at_least(self, name: str, value: float, target: float, unit: str, theirs: float | None = None) -> None:
        self._row(name, value, unit, theirs, f"≥ {_shown(target, unit)}", value >= target)

    def note(self, name: str, value: float, unit: str, theirs: float | None = None) -> None:
        self._row(name, value, unit, theirs, "", None)

    def _row(self, name: str, value: float, unit: str, theirs: float | None, target: str, met: bool | None) -> None:
        self.missed += met is False
        verdict = {True: "met", False: "missed", None: ""}[met]
        self._print(name, _shown(value, unit), _shown(theirs, unit), target, verdict)

    def _print(self, name: str, ours: str, theirs: str, target: str, verdict: str) -> None:
        cells = (name, ours, theirs, target, verdict) if self._beside else (name, ours, target, verdict)
        print(f"| {' | '.join(cells)} |", flush=True)


def _shown(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    return f"{value:,.{0 if abs(value) >= 100 or value == int(value) else 2}f} {unit}".strip()
