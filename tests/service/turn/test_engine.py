"""Whatever a client and a person at the REST API do, in any order, the promises hold and the log tells it all."""

from itertools import count

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from givens.core.chat.messages import text_of
from givens.core.gate.policy import Policy, Prerequisite, Triggers
from givens.core.ledger.events import Edited, Inserted, RestartAsked
from givens.core.ledger.items import Item, Source
from givens.core.ledger.session import replay
from givens.service.turn.plan import Forward, Respond
from givens.store import codec
from tests.support import promises
from tests.support.service import Service
from tests.support.upstream import calling
from tests.support.wild import WildAnalyst

POLICIES = (
    Policy(context=promises.CONTEXT),
    Policy(context=promises.CONTEXT, shape="problem"),
    Policy(context=promises.CONTEXT, shape="problem", gate="off", triggers=Triggers(turns=2, revisions=1)),
    Policy(context=promises.CONTEXT, shape="draft", gate="off", triggers=Triggers(turns=2, revisions=1)),
    Policy(context=promises.CONTEXT, restart_at_once={"conflict", "new_condition"}),
    Policy(context=promises.CONTEXT, prerequisites=(Prerequisite(name="day", question="Which day?"),)),
)
SHAPES = (
    "It is {} now.",
    "Take {} please! And {} too.",
    "See:\n```\n{}\n```",
    "Odd \0\ud800 {} text",
    "/restart {}",
    "<context>About {}.</context> The rest is {} here.",
)
shapes = st.sampled_from(SHAPES)
endings = st.sampled_from(["reply"] * 5 + ["call", "cut off", "error"])
positions = st.integers(0, 50)


class AnyHistory(RuleBasedStateMachine):
    service, branches = None, ()

    @initialize(seed=st.integers(0, 2**32), policy=st.sampled_from(POLICIES))
    def start(self, seed, policy):
        self.service = Service(WildAnalyst(seed), policy)
        self.messages, self.trimmed, self.numbers = [], 0, count(1)
        self.say(SHAPES[0], "reply", proceed=False)

    def teardown(self):
        if self.service:
            self.service.__exit__()

    @rule(shape=shapes, ending=endings, proceed=st.booleans())
    def say(self, shape, ending, proceed):
        if self.messages and self.messages[-1]["role"] != "assistant":
            self.send("reply")
        self.messages.append(self.user(shape))
        self.send(ending, proceed=proceed)

    @rule(name=st.sampled_from(["ana", "ben"]), system=st.booleans())
    def say_by_name_or_with_a_system_message(self, name, system):
        if self.messages[-1]["role"] != "assistant":
            self.send("reply")
        self.messages += [{"role": "system", "content": f"Rule passage{next(self.numbers)}."}] * system
        self.messages.append(self.user(SHAPES[0]) | ({} if system else {"name": name}))
        self.send("reply")

    @rule(shape=shapes)
    def say_two_things(self, shape):
        self.say(shape, "reply", proceed=False)
        self.say(SHAPES[0], "reply", proceed=False)

    @precondition(lambda self: self.messages[-1].get("tool_calls"))
    @rule(ending=endings)
    def run_the_tool(self, ending):
        call = self.messages[-1]["tool_calls"][0]["id"]
        self.messages.append({"role": "tool", "tool_call_id": call, "content": f"passage{next(self.numbers)}"})
        assert self.send(ending).decision.reason == "tool_loop"

    @rule(ending=endings)
    def regenerate_or_retry(self, ending):
        if self.messages[-1]["role"] == "assistant":
            self.messages.pop()
        self.send(ending)

    @rule(position=positions, shape=shapes, keep_the_rest=st.booleans())
    def edit_a_turn(self, position, shape, keep_the_rest):
        turns = self.turns()
        at = turns[position % len(turns)]
        self.messages[at], self.trimmed = self.user(shape), 0
        if not keep_the_rest:
            del self.messages[at + 1 :]
        self.regenerate_or_retry("reply")

    @rule(position=positions)
    def trim(self, position):
        # A history with no reply left in it cannot be told from a new conversation.
        turns = self.turns()[:-1] or [0]
        self.trimmed = turns[position % len(turns)]

    @rule(position=positions)
    def return_to_an_abandoned_reply(self, position):
        if self.branches:
            self.messages, self.trimmed = list(self.branches[position % len(self.branches)]), 0
            self.say(SHAPES[0], "reply", proceed=False)

    @rule(status=st.sampled_from(["confirmed", "unconfirmed", "assumption"]))
    def add_an_item(self, status):
        ledger, seq = self.service.ledger, self.service.store.session.next_seq
        kind = {"confirmed": "condition", "unconfirmed": "question", "assumption": "assumption"}[status]
        text, blocking = f"Rule {seq} applies", status == "unconfirmed"
        source, goal = Source(ledger.turn.number, "rest", text), None if blocking else ledger.goal
        self.service.record(Inserted(Item(f"i{seq}", status, kind, text, source, goal, seq, seq, blocking=blocking)))

    @rule(
        position=positions,
        status=st.sampled_from([None, "confirmed", "unconfirmed", "assumption", "withdrawn"]),
        text=st.sampled_from([None, "Put right by hand"]),
        blocking=st.sampled_from([None, None, True, False]),
    )
    def change_an_item(self, position, status, text, blocking):
        # A question of the analyst's that it has dropped again is shown to nobody.
        items = [id_ for id_, item in self.service.ledger.items.items() if item.live or item.source.role != "analyst"]
        self.service.record(Edited(items[position % len(items)], status, text, blocking))

    @rule()
    def ask_for_a_restart(self):
        self.service.record(RestartAsked())

    @invariant()
    def the_session_and_its_snapshot_equal_the_fold_of_the_log(self):
        store = self.service.store
        folded = replay(store.entries)
        assert store.session == folded
        assert codec.decode_snapshot(codec.encode_snapshot(codec.Folded(store.session)).decode(), []).session == folded

    def turns(self):
        return [at for at, message in enumerate(self.messages) if message["role"] == "user"]

    def user(self, shape):
        return {"role": "user", "content": shape.format(*(f"said{next(self.numbers)}" for _ in range(2)))}

    def send(self, ending, proceed=False):
        cut_off, start = tuple(self.messages[: self.trimmed]), self.messages[self.trimmed]
        if any(start in branch and branch[: branch.index(start)] != cut_off for branch in self.branches):
            # Two branches differ only in what would be trimmed, so nothing would tell them apart.
            self.trimmed = 0
        sent = self.messages[self.trimmed :]
        plan = self.service.begin(sent, proceed=proceed)
        self.check(plan)
        number = next(self.numbers)
        reply = {"role": "assistant", "content": f"I assume guess{number} so it is draft{number} then"}
        reply = {"call": calling("look", f"call_{number}", at=number), "error": None}.get(ending, reply)
        if received := self.service.finish(plan, reply, complete=ending != "cut off" or isinstance(plan, Respond)):
            self.messages.append(received)
            self.branches = (*self.branches, tuple(self.messages))
        promises.the_decision_is_explained(plan, self.service.records[-1])
        return plan

    def check(self, plan):
        assert isinstance(plan, Forward | Respond), plan.degraded
        ledger = plan.place.ledger
        promises.nothing_is_lost(plan, self.messages)
        promises.no_guess_is_a_fact(plan, self.messages)
        edits = (entry.event for entry in self.service.store.entries if isinstance(entry.event, Edited))
        promises.nothing_withdrawn_is_current(plan, {edit.item for edit in edits})
        promises.the_gate_is_code(plan)
        promises.failure_costs_only_help(plan)
        promises.nothing_it_rests_on_is_lost(plan)

        prompt = promises.sent_by(plan)
        on_the_branch = set(promises.MARK.findall("\n".join(map(text_of, self.messages))))
        texts = [*map(text_of, prompt), *(item.statement for item in ledger.items.values())]
        assert set(promises.MARK.findall("\n".join(texts))) <= on_the_branch


TestAnyHistory = AnyHistory.TestCase
TestAnyHistory.settings = settings(
    max_examples=60,
    stateful_step_count=20,
    derandomize=True,
    database=None,
    deadline=None,
    # Shrinking a history takes minutes.
    phases=[Phase.generate],
    report_multiple_bugs=False,
    suppress_health_check=[*HealthCheck],
)
