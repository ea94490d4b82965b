"""An analyst that cannot be trusted: arbitrary proposals, invented ids and quotes, broken JSON and outages.

Its output is text, and goes through the same forms as a model's.
"""

import json
from dataclasses import replace
from random import Random
from typing import get_args

from givens.core.ledger.events import Intent
from givens.core.ledger.items import SegmentKind
from givens.llm.analyst.form.schema import ReplyForm, TurnForm, read_form
from givens.service.errors import AnalystError

INVENTED = "the fare to Zanzibar is 9999"


class WildAnalyst:
    def __init__(self, seed):
        self._random = Random(seed)
        # It remembers every id and text, so that it also names what it is no longer shown.
        self._texts = {"i999999": INVENTED}

    async def read_turn(self, reading, call):
        choice, some = self._random.choice, self._some
        last = [reading.last_reply] if reading.last_reply else []
        replies = [*reading.replies, *last, *reading.ledger.results]
        for line in (*reading.segments, *reading.ledger.items, *reading.other_goals, *replies):
            self._texts[line.id] = line.text

        def segment():
            return self._id(reading.segments)

        def correction():
            by, item = segment(), self._id(reading.ledger.items)
            return {"segment": by, "item": item, "old": self._quote(item), "new": self._quote(by)}

        def pick():
            reply = self._id(replies)
            return {"segment": segment(), "reply": reply, "quote": self._quote(reply)}

        kinds = (*get_args(SegmentKind), "condition", "condition", "correction", "verdict")
        open_items = [item for item in reading.ledger.items if item.status != "confirmed"]
        form = {
            "labels": [{"segment": line.id, "kind": choice(kinds)} for line in reading.segments],
            "goal": choice(["same"] * 6 + ["new", "next", self._id(reading.other_goals)]),
            "wants": choice(["answer"] * 8 + [*get_args(Intent), None]),
            "corrections": some(correction),
            "answers": some(lambda: {"segment": segment(), "item": self._id(open_items), "value": choice(["", "7"])}),
            "picks": some(pick),
            "reinstates": some(lambda: {"segment": segment(), "target": self._id(reading.ledger.withdrawn)}),
            "repeats": some(lambda: {"segment": segment(), "target": self._id(replies)}),
            "refers_to": some(lambda: self._id([*replies, *reading.other_goals, *reading.other_items])),
            "alone": choice([True] * 6 + [False, None]),
            "missing": some(lambda: {"question": choice(["How many?", "When?", ""]), "item": choice(["", segment()])}),
            "language": choice(["en", "en", "xx", ""]),
        }
        form |= {
            "shape": choice(["problem"] * 6 + ["draft", "dialogue", None]),
            "off_topic": some(lambda: self._id(open_items)),
        }
        # A plain reading now and then, or a goal would seldom stay a problem for long enough to be merged.
        if self._random.random() < 0.3:
            kind = choice(["condition", "remark"])
            form = {"labels": dict.fromkeys((line.id for line in reading.segments), kind), "shape": "problem"}
            form["alone"] = True
        proposal = read_form(TurnForm, self._written(form)).proposal()
        return replace(proposal, reply=await self.read_reply(reading.reply, call)) if reading.reply else proposal

    async def read_reply(self, reading, call):
        choice, some = self._random.choice, self._some
        self._texts["reply"] = reading.reply

        binding = (*reading.ledger.items, *reading.ledger.withdrawn)

        def finding():
            kind = choice(["assumption", "offer", "question"])
            return {"kind": kind, "quote": self._quote("reply"), "text": choice(["", INVENTED])}

        def bases():
            return some(lambda: choice([self._id((*reading.ledger.items, *reading.ledger.results)), "#1", "a1"]))

        form = {
            "kind": choice(["attempt"] * 4 + ["talk", "report"]),
            "findings": some(finding),
            "results": some(lambda: {"quote": self._quote("reply"), "depends_on": bases()}),
            "breaks": some(lambda: {"item": self._id(binding), "quote": self._quote("reply")}),
            "unmet": some(lambda: self._id(binding)),
        }
        return read_form(ReplyForm, self._written(form)).about_the_reply()

    def _some(self, make):
        return [make() for _ in range(self._random.choice([0, 0, 0, 1, 1, 3]))]

    def _id(self, shown):
        likely = shown and self._random.random() < 0.8
        return self._random.choice([line.id for line in shown] if likely else list(self._texts))

    def _quote(self, id_):
        words = self._texts.get(id_, "").split() or [""]
        return self._random.choice([*self._random.choices(words, k=4), "*", "", INVENTED])

    def _written(self, form):
        text, luck = json.dumps(form), self._random.random()
        at = self._random.randrange(len(text))
        if luck < 0.06:
            raise AnalystError("unavailable", "it is down")
        if luck < 0.12:
            return text[:at]
        if luck < 0.2:
            return text[:at] + self._random.choice('{}[]",:\0') + text[at + 1 :]
        return f"Let me {{think}}.\n```json\n{text}\n```" if luck < 0.3 else text
