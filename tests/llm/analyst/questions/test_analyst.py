"""The logic around the closed questions. The model's odds are scripted, so none of this shows how good it is."""

import math
import tomllib
from types import SimpleNamespace

import pytest

from givens.core.gate.policy import Policy
from givens.core.resources import prompt_path
from givens.llm.analyst.questions.analyst import QuestionAnalyst
from tests.support.playback import Playback, memory_pipeline, prompt_text

QUESTIONS = {file.stem: tomllib.loads(file.read_text()) for file in prompt_path("analyst/questions").glob("*.toml")}
USUAL = {
    "form": "statement",
    "statement": "fact",
    "opening": "addition",
    "alone": "detail",
    "version": "latest",
    "series": "help",
    "sentence": "statement",
    "enough": "general",
    "topic": "same",
    "shape": "calculation",
    "answers": "unknown",
    "solvable": "complete",
    "finished": "fact",
}


class Model:
    """Answers by (question, a piece of the text): a label, a line, or the odds of each label."""

    def __init__(self, script):
        self.script = script

    async def ask(self, messages, call, max_tokens, logprobs=False):
        name = next(name for name, question in QUESTIONS.items() if question["instruction"] == messages[0]["content"])
        asked = messages[-1]["content"]
        answer = next(
            (said for (at, piece), said in self.script.items() if at == name and piece in asked), USUAL.get(name)
        )
        if isinstance(answer, str):
            return {"message": {"content": answer}}
        ranked = [{"token": token, "logprob": math.log(odds)} for token, odds in answer.items()]
        return {"message": {"content": ""}, "logprobs": {"content": [{"top_logprobs": ranked}]}}


def rehearse(script, system="", **policy):
    analyst = QuestionAnalyst(Model(script | {("form", "?"): "question"}))
    opening = [{"role": "system", "content": system}] if system else []
    return Playback(memory_pipeline(analyst, None), "session", "model", Policy(**policy), opening)


async def play(playback, *texts):
    for number, text in enumerate(texts, 1):
        plan = await playback.say(text)
        await playback.reply(f"Draft number {number}.")
    return SimpleNamespace(decision=plan.decision, prompt=prompt_text(plan))


async def test_a_plain_fact_restarts_without_the_earlier_drafts():
    seen = await play(rehearse({}), "How many jars?", "There are 6 shelves.")
    assert seen.decision.reason == "new_condition"
    assert "Draft" not in seen.prompt


@pytest.mark.parametrize("text", ["So what is the total?", "Round it up."])
@pytest.mark.parametrize("meant", ["latest", "earlier"])
async def test_a_stale_draft_comes_back_only_if_the_user_looks_back(text, meant):
    script = {
        ("version", ""): meant,
        ("alone", text): "feedback",
        ("form", "Round"): "command",
        ("command", ""): "edit",
    }
    seen = await play(rehearse(script), "How many jars?", "There are 6 shelves.", "Each of them holds 9.", text)
    assert ("Draft number 1." in seen.prompt) == (meant == "earlier")
    assert (seen.prompt.count("Draft number 3."), seen.prompt.endswith(text)) == (1, True)


@pytest.mark.parametrize(
    ("text", "opening", "withdrawn"),
    [
        ("Actually, the hall has 12 rows", "Actually,", True),
        ("Actually the hall has 12 rows", "Actually the", True),
        ("Besides, the annex has 12 rows", "Actually,", False),
        # An opening alone is too little where the sentence says something else.
        ("Actually, the hall has 12 doors too, all of oak", "Actually,", False),
    ],
)
async def test_a_sentence_said_again_is_a_correction_if_it_opens_as_one(text, opening, withdrawn):
    playback = rehearse({("opening", f'"{opening} …"'): "correction"})
    await play(playback, "How many seats?", "the hall has 9 rows", text)
    assert bool((await playback.ledger()).withdrawn()) == withdrawn


async def test_corrections_that_open_alike_each_take_their_own_sentences_place():
    script = {("opening", "I must"): "correction", ("form", "I must"): "command", ("command", ""): "edit"}
    sorry = "I must change what I said before:"
    facts = ("she ran 5 miles", "then he ran 3 miles", "both walked home")
    seen = await play(rehearse(script), "How far?", *facts, f"{sorry} she ran 6 miles", f"{sorry} then he ran 2 miles")
    assert seen.prompt.startswith(f"{sorry} she ran 6 miles. {sorry} then he ran 2 miles. both walked home. How far?")


async def test_a_correction_changes_a_number_sooner_than_what_is_counted():
    playback = rehearse({("opening", "Sorry"): "correction"})
    await play(playback, "How many?", "a bike has 3 wheels", "a scooter has 2 wheels", "Sorry, a bike has 2 wheels")
    assert [item.text for item in (await playback.ledger()).withdrawn()] == ["a bike has 3 wheels"]


async def test_an_edit_can_be_corrected_too():
    playback = rehearse({("opening", "Sorry"): "correction", ("alone", "words"): "feedback"})
    seen = await play(playback, "What is a tide?", "At most 30 words.", "Sorry, at most 50 words.")
    assert [item.text for item in (await playback.ledger()).withdrawn()] == ["At most 30 words."]
    assert "Draft number 2." in seen.prompt


async def test_a_correction_is_not_taken_for_an_edit():
    script = {
        ("statement", "Sorry"): "correction",
        ("form", "Sorry"): "command",
        ("command", ""): "edit",
        ("opening", ""): "correction",
    }
    seen = await play(rehearse(script), "What do they weigh?", "stones of 75 pounds", "Sorry, stones of 60 pounds")
    assert (seen.decision.reason, "Draft" in seen.prompt) == ("conflict", False)


@pytest.mark.parametrize(("odds", "reason"), [(0.9, "conflict"), (0.6, "new_condition")])
async def test_a_value_is_withdrawn_only_if_the_model_is_sure_of_a_correction(odds, reason):
    script = {("statement", "Sorry"): {"correction": odds, "fact": 1 - odds}}
    seen = await play(rehearse(script), "What do they weigh?", "I have 80 stones of 75 pounds.", "Sorry, 60 pounds.")
    assert seen.decision.reason == reason
    assert ("75" in seen.prompt, "80 stones" in seen.prompt) == (reason != "conflict", True)


async def test_a_correction_that_fits_two_sentences_equally_withdraws_neither():
    playback = rehearse({("statement", "Sorry"): "correction"})
    await play(playback, "How far?", "Ana ran 3 miles", "Ben ran 4 miles", "Sorry, 5 miles")
    assert (await playback.ledger()).withdrawn() == []


@pytest.mark.parametrize(
    ("work", "odds", "action"),
    [("help", 0.9, "block"), ("help", 0.7, "pass"), ("calculation", 0.6, "block"), ("calculation", 0.4, "pass")],
)
async def test_a_bare_request_is_blocked_only_if_the_model_is_sure(work, odds, action):
    script = {("enough", "jars"): {"private": odds, "general": 1 - odds}, ("ask", "jars"): "How many shelves?"}
    script[("shape", "")] = work
    assert (await rehearse(script).say("How many jars?")).decision.action == action


@pytest.mark.parametrize(
    ("line", "action"),
    [
        ("To count the jars, you multiply the number of shelves by the number that each of them", "pass"),
        ("", "pass"),
        ("Πόσα ράφια υπάρχουν;", "block"),
        ("How many shelves are there? Please tell me how many jars stand on each of them.", "block"),
    ],
)
async def test_only_a_line_that_asks_for_something_blocks(line, action):
    script = {("enough", ""): "private", ("ask", ""): line, ("form", ";"): "question"}
    assert (await rehearse(script).say("How many jars?")).decision.action == action


async def test_a_request_that_brings_facts_is_never_blocked():
    playback = rehearse({("enough", ""): "private"})
    assert (await playback.say("There are six shelves. How many jars?")).decision.action == "pass"


HELD = {("enough", "jars"): "private", ("ask", "jars"): "How many shelves?"}


async def actions_for(playback, *texts):
    for text in texts:
        plan = await playback.say(text)
        await playback.reply(getattr(plan, "text", "There are 54."))
    return [plan.decision.action for plan in playback.plans]


async def test_a_problem_stays_held_until_its_facts_seem_enough():
    script = HELD | {("solvable", "holds 9. How many jars?"): "complete", ("solvable", ""): "incomplete"}
    playback = rehearse(script)
    facts = ("There are six shelves", "They are all full", "架子都是用橡木做成的。", "Each one holds 9")
    assert await actions_for(playback, "How many jars?", *facts) == ["block"] * 4 + ["restart"]
    assert all("/proceed" in plan.text for plan in playback.plans[1:4])


async def test_a_problem_that_never_seems_solvable_is_answered_after_eight_blocks():
    facts = [f"Shelf number {number} is full." for number in range(9)]
    actions = await actions_for(rehearse(HELD | {("solvable", ""): "incomplete"}), "How many jars?", *facts)
    assert actions == ["block"] * 8 + ["restart"] * 2


@pytest.mark.parametrize("text", ["/proceed", "That is all I know.", "```\nshelves: 6\n```"])
async def test_a_waiver_an_answer_or_material_opens_the_gate_whatever_the_model_thinks(text):
    playback = rehearse(HELD | {("solvable", ""): "incomplete", ("finished", "all I know"): "done"})
    assert await actions_for(playback, "How many jars?", text) == ["block", "restart"]


async def test_a_later_question_that_the_model_takes_for_a_statement_does_not_restart():
    playback = rehearse({("form", "tea"): "statement", ("alone", "tea"): "question"})
    assert (await play(playback, "What about owls?", "What about tea?")).decision.action == "pass"


async def test_passages_for_a_translator_stand_alone():
    playback = rehearse({("series", ""): "translate"}, system="Translate what you are sent.")
    assert (await play(playback, "Es regnet.", "Wir bleiben hier.", "Morgen nicht.")).decision.reason == "none"


async def test_a_request_for_a_function_call_is_a_problem():
    playback = rehearse({("series", ""): "call", ("shape", ""): "code"}, system="Turn requests into function calls.")
    assert (await play(playback, "What is the rent?", "The flat is in Graz.")).decision.reason == "new_condition"


@pytest.mark.parametrize(("shown", "action"), [("Graz", "pass"), ("unknown", "block"), ("Paris", "block")])
async def test_a_declared_prerequisite_is_met_only_by_words_of_the_message(shown, action):
    playback = rehearse({("answers", ""): shown}, prerequisites=[{"name": "city", "question": "Which city?"}])
    assert (await playback.say("A hotel in Graz, please.")).decision.action == action


async def test_a_reply_that_is_no_label_leaves_the_turn_unread():
    playback = rehearse({("form", "jars"): "Bananas"})
    await playback.say("Count the jars.")
    assert (len(playback.plans[0].degraded), len((await playback.ledger()).unread)) == (1, 1)


@pytest.mark.parametrize("name", [name for name, question in QUESTIONS.items() if "labels" in question])
def test_every_label_of_a_question_has_an_example(name):
    assert {answer for _, answer in QUESTIONS[name]["examples"]} == set(QUESTIONS[name]["labels"])


@pytest.mark.parametrize(("odds", "restarts"), [(0.1, False), (0.5, False), (0.99, True)])
async def test_a_reply_is_dropped_only_above_the_calibrated_confidence(odds, restarts):
    script = {("alone", "names"): {"detail": odds, "feedback": 1 - odds}}
    seen = await play(rehearse(script), "Who is in the cast?", "Only the names.")
    assert ("Draft number 1." not in seen.prompt) == restarts


@pytest.mark.parametrize(
    ("fact", "later"),
    [
        ("Tom has 5 apples.", "He had to wait 3 hours instead of 5."),
        ("Dinner is for 8 guests.", "Actually we start at 7, not 8."),
        ("The red box has 20.", "The blue box has 30, not 20."),
    ],
)
async def test_a_model_that_sees_corrections_everywhere_changes_no_other_fact(fact, later):
    playback = rehearse({("statement", ""): "correction", ("opening", ""): "correction"})
    await play(playback, "How many?", fact, later)
    assert (await playback.ledger()).withdrawn() == []
