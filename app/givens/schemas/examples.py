"""One small conversation, as each shape would show it."""

from typing import Any

Example = dict[str, Any]

_AT = "2026-03-02T09:30:00.000+00:00"
_GOAL = "What does the hotel cost at 120 euros a night?"
_REF = "ref_7_4be1c09a53d2"
_QUESTION = "How many nights?"
_BRIEF = f"{_QUESTION} → 3\n\n{_GOAL}"

NEW_ITEM: Example = {"status": "unconfirmed", "text": _QUESTION, "blocking": True}
ITEM_CHANGE: Example = {"status": "confirmed", "text": "3"}
ITEM: Example = {
    "id": "i1",
    "status": "unconfirmed",
    "text": _QUESTION,
    "question": None,
    "source": {"turn": 0, "role": "rest", "quote": _QUESTION},
    "blocking": True,
    "topic": None,
    "depends_on": [],
    "replaced_by": None,
    "sorted": True,
    "kind": "question",
    "goal": None,
    "outdated": False,
    "removed": None,
    "cause": None,
    "checks": [],
}
GOAL_CHANGE: Example = {"shape": "problem"}
GOAL: Example = {"id": "g1", "text": None, "current": True, "shape": "problem", "shape_source": "person", "items": []}
LEDGER: Example = {
    "version": 1,
    "goal": None,
    "shape": "problem",
    "shape_source": "person",
    "confirmed": [],
    "unconfirmed": [ITEM],
    "assumptions": [],
    "withdrawn": [],
    "goals": [GOAL],
    "drafts": [],
}
SESSION: Example = {
    "id": "trip",
    "ref": _REF,
    "title": _GOAL,
    "created_at": _AT,
    "updated_at": _AT,
    "turns": 1,
    "blocks": 1,
    "restarts": 0,
    "reminders": 0,
    "degraded": 0,
}
SESSION_PAGE: Example = {"sessions": [SESSION], "next": None}
TURN: Example = {
    "number": 1,
    "node": 2,
    "at": _AT,
    "mode": "enforce",
    "action": "block",
    "reason": "prerequisites",
    "items": ["i1"],
    "questions": [_QUESTION],
    "shape": "problem",
    "reminder": None,
    "waited": True,
    "breaches": None,
    "checks": [],
    "repaired": False,
    "repair": None,
    "outcome": "complete",
    "ending": "open",
    "needless": False,
    "model": "gpt-4o-mini",
    "routed_to": None,
    "profile": None,
    "degraded": None,
    "failure": None,
    "analyst_model": "gpt-4o-mini",
    "tokens": {"received": 18, "sent": 0, "prompt": None, "completion": None, "analyst": 900},
    "added_ms": 640.0,
    "received": [{"role": "user", "content": _GOAL}],
    "prompt": None,
    "reply": {"role": "assistant", "content": f"Before I answer, I need to know:\n- {_QUESTION}"},
    "shadow_prompt": None,
    "shadow_answer": None,
    "earlier": [],
}
EVENT: Example = {"seq": 7, "node": None, "type": "edited", "item": "i1", "status": "confirmed", "text": "3"}
BRIEF: Example = {"messages": [{"role": "user", "content": _BRIEF}]}
RECAP: Example = {"recap": f"Goal: {_GOAL}\n\nConfirmed:\n- {_QUESTION} → 3"}
CREATED: Example = {"id": "5b1f0c7e9d2a4c68", "ref": "ref_8_90d3f6a1b27c"}
RESTARTING: Example = {"version": 8}
VERIFY: Example = {"runs": 2}
VERIFICATION: Example = {
    "answers": ["3 × 120 = 360", "It costs 360 euros."],
    "agree": True,
    "agreement": 1.0,
    "ending": "360",
    "similarity": 0.22,
}
EXPORT: Example = {
    "version": 2,
    "session": SESSION,
    "ledger": LEDGER,
    "turns": [TURN | {"received": [[0, 1]], "prompt": [[0, 1]], "shadow_prompt": None, "reply": None, "options": 0}],
    "events": [EVENT],
    "messages": [{"role": "user", "content": _GOAL}],
    "options": [{}],
}
TASK: Example = {
    "id": "trip",
    "kind": "math",
    "question": _BRIEF,
    "shards": [_GOAL, "3 nights."],
    "system": None,
    "answer": "360",
}

_COUNTS: Example = {
    "turns": 2,
    "blocks": 1,
    "restarts": 1,
    "recaps": 0,
    "degraded": 0,
    "restarts_by_reason": {"gate_opened": 1},
    "shadow_turns": 0,
    "shadow_blocks": 0,
    "shadow_restarts": 0,
    "shadow_restarts_by_reason": {},
    "reminders": 0,
    "shadow_reminders": 0,
}
BILL: Example = {
    "answerer": {"calls": 1, "prompt": 24, "cached": 0, "completion": 10, "cost": 0.0000096},
    "analyst": {"calls": 2, "prompt": 1700, "cached": 0, "completion": 100, "cost": 0.000315},
    "without_proxy": {"calls": 2, "prompt": 62, "cached": 0, "completion": 20, "cost": 0.0000213},
    "cost": 0.0003246,
    "unpriced": [],
    "currency": "USD",
}
STATS: Example = _COUNTS | {
    "sessions": 1,
    "block_endings": {"answered": 1, "waived": 0, "abandoned": 0, "open": 0},
    "needless_blocks": 0,
    "shadow_needless_blocks": 0,
    "assumptions_withdrawn": 0,
    "tokens": {"received": 62, "sent": 24, "analyst": 1800, "saved": -1762},
    "shadow_tokens": {"received": 0, "sent": 0, "analyst": 0, "saved": 0},
    "added_latency": {"mean_ms": 640.0, "p50_ms": 625.0, "p95_ms": 737.5},
    "by_model": [_COUNTS | {"name": "gpt-4o-mini"}],
    "by_profile": [_COUNTS | {"name": None}],
    "questions": [{"text": _QUESTION, "count": 1, "needless": 0}],
    "questions_from": 1,
    "step": 86400,
    "series": [_COUNTS | {"start": 1772409600}],
    "requests": 2,
    "waited": 2,
    "breaches": {"checked": 1, "broke": 0, "share": 0.0},
    "repairs": {
        "checked": 1,
        "unmet_before": 1,
        "unmet_after": 0,
        "repaired": 1,
        "second_tries": {"calls": 1, "prompt": 310, "cached": 0, "completion": 120, "cost": 0.0001185},
        "conditions": [{"text": "At most 100 words.", "count": 1}],
    },
    "shadow_breaches": {"checked": 0, "broke": 0, "share": None},
    "analyst_failure": None,
    "bill": BILL,
}
SAMPLE: Example = {
    "session": "trip",
    "ref": _REF,
    "number": 2,
    "node": 9,
    "at": _AT,
    "reason": "conflict",
    "request": "Sorry, 4 nights.",
    "answer": "It costs 360 euros.",
    "shadow_answer": "It costs 480 euros.",
}
