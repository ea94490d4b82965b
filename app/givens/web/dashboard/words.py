"""What the pages call things."""

REASONS = {
    "none": "Nothing called for a block or a restart.",
    "bypass": "The client's own messages went out.",
    "tool_loop": "A tool result within a turn.",
    "prerequisites": "The user wanted an answer while a prerequisite was open.",
    "requested": "A person asked for it.",
    "edit": "A person changed the ledger.",
    "conflict": "Something that the model had seen was withdrawn.",
    "gate_opened": "The gate blocked earlier, and no longer does.",
    "new_condition": "A condition arrived after an attempt at the same goal.",
    "turns": "The turns since the last restart passed their limit.",
    "tokens": "The view grew too large, or lacked something that this turn needs.",
    "conflicts": "The conflicts since the last restart passed their limit.",
    "revisions": "The revisions since the last restart passed their limit.",
}
ENDINGS = {
    "answered": "The user gave what was missing",
    "waived": "Told to go on, or the gate gave way",
    "abandoned": "Unanswered after 30 minutes",
    "open": "Still waiting",
}
MARKS = {
    "degraded": "Degraded turn",
    "needless": "Needless block",
    "assumption_withdrawn": "Assumption withdrawn",
    "sampled": "Sampled in shadow",
}
SOURCES = {
    "user": "User",
    "assistant": "Model",
    "analyst": "Analyst",
    "proxy": "Gate",
    "profile": "Profile",
    "rest": "Edit",
}
OUTCOMES = {"held": "tool call held", "cut_off": "cut off", "failed": "no reply"}
RANGES = {
    "1h": ("Last hour", 3600),
    "24h": ("Last 24 hours", 86400),
    "7d": ("Last 7 days", 7 * 86400),
    "30d": ("Last 30 days", 30 * 86400),
    "1y": ("Last year", 365 * 86400),
}
RANGE_NAMES = {name: label for name, (label, _) in RANGES.items()}
