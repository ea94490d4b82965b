"""What the pages call things."""

from givens.core.gate.triggers import TRIGGERS

REASONS = {
    "none": "Nothing called for a block or a restart.",
    "reminder": "A note from the ledger followed the user's words.",
    "bypass": "The client's own messages went out.",
    "tool_loop": "A tool result within a turn.",
    "prerequisites": "The user wanted an answer while a prerequisite was open.",
    "requested": "A person asked for it.",
    "edit": "A person changed the ledger.",
    "conflict": "Something that the model had seen was withdrawn.",
    "gate_opened": "The gate blocked earlier, and no longer does.",
    "new_condition": "A condition arrived after an attempt at the same goal.",
} | {trigger.name: trigger.label for trigger in TRIGGERS}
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
