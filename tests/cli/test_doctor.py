"""`givens doctor` says what works and what to set."""

import tomllib
from collections import deque

import psycopg
import pytest

from givens.cli.diagnosis.trials import tell_apart
from givens.core.resources import prompt_path
from tests.support.databases import free_port
from tests.support.requests import failing
from tests.support.upstream import ANALYST, calling, turn

CORRECTION = turn("condition", corrects=[("75 pounds", "75", "60")])


@pytest.fixture
def doctor(command, upstream):
    async def run(*options, **variables):
        """The status, each subject's first verdict, and all that was printed."""
        usual = ["--upstream", upstream.url, "--analyst-model", ANALYST, "--model", "model"]
        ran = await command("doctor", *usual, *options, OPENAI_API_KEY="sk-secret", **variables)
        lines = [line for line in reversed(ran.out.splitlines()) if not line.startswith(" ")]
        assert "sk-secret" not in ran.out + ran.err
        return ran.status, {line[6:15].strip(): line[:4].strip() for line in lines}, ran.out + ran.err

    return run


@pytest.fixture
def one_trial(monkeypatch):
    """The twelve turns of the judgement are most of a run's time, and these tests are about the other checks."""

    def first_only(subject, client, model, trials):
        return tell_apart(subject, client, model, trials[:1])

    monkeypatch.setattr("givens.cli.diagnosis.models.tell_apart", first_only)


class Judge(deque):
    """Reads by the text, since the trials run side by side."""

    def __init__(self, stands_alone):
        super().__init__([turn("condition", "condition", "goal"), CORRECTION])
        self.stands_alone = stands_alone

    def __bool__(self):
        return True

    def popleft(self):
        return super().popleft() if len(self) else self._read

    def _read(self, shown):
        text = " ".join(shown["segments"].values())
        return turn("condition" if "replies" in shown else "goal", alone=self.stands_alone(text))(shown)


@pytest.mark.parametrize(
    ("always", "verdict", "told"), [(True, "fail", "for 0 of 6 that need it"), (None, "warn", "restarted 0 of 6")]
)
async def test_an_analyst_that_cannot_tell_the_two_kinds_of_turn_apart_is_found_out(
    doctor, upstream, always, verdict, told
):
    upstream.turn_readings = Judge(lambda text: always)
    _, verdicts, printed = await doctor()
    assert (verdicts["Judgement"], told in printed) == (verdict, True)


async def test_a_sound_set_up_passes_and_leaves_no_file(doctor, upstream, tmp_path):
    trials = tomllib.loads(prompt_path("doctor.toml").read_text())["trials"]
    upstream.replies.extend(["One, two, three.", calling("get_weather", city="Oslo"), "Rain.", "6000.", "4800."])
    upstream.turn_readings = Judge(lambda text: any(text in trial["alone"] for trial in trials))
    status, verdicts, _ = await doctor()
    subjects = ("Database", "Stream", "Tool call", "Analyst", "Restart", "Judgement")
    assert (status, verdicts, len(upstream.answered)) == (0, dict.fromkeys(subjects, "ok"), 5 + 12)
    assert [message["role"] for message in upstream.answered[4]["messages"]] == ["user"]
    assert upstream.headers[0]["authorization"] == "Bearer sk-secret"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("code", "advice"), [(401, "OPENAI_API_KEY"), (404, "Check --model")])
async def test_an_upstream_that_refuses_gets_its_reason_and_advice_and_one_call(doctor, upstream, code, advice):
    upstream.replies.append(failing(code, message="Not for sk-secret."))
    status, verdicts, printed = await doctor()
    assert (status, verdicts["Stream"], verdicts["Restart"], len(upstream.answered)) == (1, "fail", "skip", 1)
    assert "Not for" in printed
    assert advice in printed


async def test_an_analyst_that_cannot_fill_in_the_form_is_told_to_use_questions(doctor, upstream, one_trial):
    upstream.turn_readings.extend(["Happy to help!"] * 4)
    status, verdicts, printed = await doctor()
    assert (status, verdicts["Tool call"], verdicts["Analyst"]) == (1, "warn", "fail")
    assert "Set analyst_style to `questions`" in printed


async def test_an_analyst_that_misses_the_correction_is_a_warning(doctor, one_trial):
    status, verdicts, _ = await doctor()
    assert (status, verdicts["Analyst"], verdicts["Restart"]) == (0, "ok", "warn")


async def test_an_analyst_slower_than_its_timeout_fails(doctor, one_trial):
    _, verdicts, printed = await doctor(GIVENS_ANALYST_TIMEOUT="0.0001")
    assert verdicts["Analyst"] == "fail"
    assert "Set analyst_timeout to" in printed


async def test_a_database_that_is_not_there_fails_and_the_models_are_still_tried(doctor, one_trial):
    status, verdicts, printed = await doctor("--database", f"postgresql://me:hunter2@127.0.0.1:{free_port()}/givens")
    assert (status, verdicts["Database"], verdicts["Stream"]) == (1, "fail", "ok")
    assert "hunter2" not in printed


@pytest.mark.postgres
async def test_postgres_is_left_as_it_is_and_a_user_who_could_not_migrate_it_is_told(doctor, postgres, one_trial):
    url = await postgres.new_database()
    assert "will bring its schema up to date" in (await doctor("--database", url))[2]
    with psycopg.connect(url, autocommit=True) as admin:
        assert admin.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall() == []
        admin.execute("CREATE ROLE visitor LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    assert "may not create tables" in (await doctor("--database", url.replace("givens@", "visitor@")))[2]
    assert "is read-only" in (await doctor("--database", f"{url}?options=-cdefault_transaction_read_only%3Don"))[2]
