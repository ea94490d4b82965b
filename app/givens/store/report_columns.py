"""What a row of `turns` holds only for the sake of reports."""

from typing import Any

from givens.core.text.jsontext import printable
from givens.core.text.matching import clip
from givens.service.records import TurnRecord

_QUESTION_LENGTH = 200


def report_columns(record: TurnRecord) -> dict[str, Any]:
    lines = (printable(clip(" ".join(question.split()), _QUESTION_LENGTH)) for question in record.questions)
    return {
        "node": record.node,
        "questions": "\n".join(lines) or None,
        "settles": record.settles,
        "assumptions_withdrawn": record.assumptions_withdrawn,
        "sampled": record.shadow_answer is not None,
    }
