"""Figures beside their targets, as the rows of a Markdown table."""


class Report:
    def __init__(self) -> None:
        self.missed = 0
        print("| | Givens | LiteLLM | Target | |\n|---|---|---|---|---|", flush=True)

    def at_most(self, name: str, value: float, target: float, unit: str, theirs: float | None = None) -> None:
        self._row(name, value, unit, theirs, f"≤ {_shown(target, unit)}", value <= target)

    def at_least(self, name: str, value: float, target: float, unit: str, theirs: float | None = None) -> None:
        self._row(name, value, unit, theirs, f"≥ {_shown(target, unit)}", value >= target)

    def note(self, name: str, value: float, unit: str, theirs: float | None = None) -> None:
        self._row(name, value, unit, theirs, "", None)

    def _row(self, name: str, value: float, unit: str, theirs: float | None, target: str, met: bool | None) -> None:
        self.missed += met is False
        verdict = {True: "met", False: "missed", None: ""}[met]
        print(f"| {name} | {_shown(value, unit)} | {_shown(theirs, unit)} | {target} | {verdict} |", flush=True)


def _shown(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    return f"{value:,.{0 if abs(value) >= 100 or value == int(value) else 2}f} {unit}".strip()
