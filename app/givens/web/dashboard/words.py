"""What the pages call things."""

from givens.core.gate.triggers import TRIGGERS

REASONS = {
    "none": "Nothing called for a block, a restart or a reminder.",
    "reminder": "A note from the ledger followed the user's words.",
    "bypass": "The client's own messages went out.",
    "tool_loop": "A tool result within a turn.",
    "prerequisites": "The user wanted an answer while a prerequisite was open.",
    "requested": "A person asked for it.",
    "edit": "A person changed the ledger.",
    "conflict": "Something that the model had seen was withdrawn, or a reply broke the ledger.",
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
    "reminded": "Reminder",
    "breach": "Reply broke the ledger",
    "unmet": "First try failed a check",
}
SHAPES = {
    "problem": "One right answer follows from the user's words. A new fact or a withdrawal restarts the model.",
    "draft": "The user builds on work that they have seen. A withdrawal gets a reminder.",
    "dialogue": "The replies are the state of the conversation. The history stays, and a withdrawal gets a reminder.",
}
SHAPE_SOURCES = {
    "person": "fixed by a person",
    "profile": "fixed by the policy",
    "found": "as found",
    "default": "by default",
}
CAUSES = {
    "analyst_timeout": "The analyst did not answer in time. Use a faster model, or raise `analyst_timeout`.",
    "analyst_unavailable": "The analyst could not be called. Check `analyst_model`, its key and its quota.",
    "analyst_invalid": "The analyst's answer could not be used. Try another `analyst_model` or `analyst_style`.",
    "analyst_busy": "Too many turns were being read at once. Add workers or replicas if it goes on.",
    "analyst_budget": "This key had spent the analyst's budget for the day. Its turns pass unread until midnight UTC, "
    "or until the budget is raised.",
    "internal": "Givens met an error of its own, and let the turn through. The proxy's log has the cause.",
    "store": "The database could not be used. Check `/readyz`.",
}
"""Why a turn was degraded."""
SOURCES = {
    "user": "User",
    "assistant": "Model",
    "analyst": "Analyst",
    "proxy": "Gate",
    "profile": "Profile",
    "rest": "Edit",
}
OUTCOMES = {"held": "tool call held", "cut_off": "cut off", "failed": "no reply"}
ADVICE = {
    401: "Sign in, and try again.",
    403: "Ask whoever runs this proxy for access.",
    404: "Check the address. A session may have been erased, or may belong to another tenant.",
    429: "Wait a minute, and reload the page.",
    500: "Try again. If it goes on, look in the proxy's log.",
    503: "Reload the page in a moment. If it goes on, check the database.",
}
"""What to do about a page that was refused, by its status."""
RANGES = {
    "1h": ("Last hour", 3600),
    "24h": ("Last 24 hours", 86400),
    "7d": ("Last 7 days", 7 * 86400),
    "30d": ("Last 30 days", 30 * 86400),
    "1y": ("Last year", 365 * 86400),
}
RANGE_NAMES = {name: label for name, (label, _) in RANGES.items()}
