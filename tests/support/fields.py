"""Fields to declare, and a scripted reading that answers them."""

from tests.support.upstream import id_in

SCHEMA = {
    "type": "object",
    "properties": {
        "guests": {"type": "integer", "minimum": 1, "maximum": 8, "description": "How many guests?"},
        "day": {"type": "string", "format": "date", "description": "Which day?"},
        "city": {"anyOf": [{"type": "string"}, {"type": "null"}], "description": "Which city?"},
    },
    "required": ["guests", "day"],
}


def giving(*answers):
    """Each answer is a piece of its question, and the value."""

    def fill(shown):
        [segment] = shown["segments"]
        linked = [{"segment": segment, "item": id_in(shown, question), "value": value} for question, value in answers]
        return {"labels": {segment: "condition"}, "answers": linked}

    return fill
