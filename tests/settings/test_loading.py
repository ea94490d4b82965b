"""Where settings come from, and what a bad one is told."""

import pytest

from givens.settings import SettingsError, load_settings
from tests.support.command import givens


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "givens.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def complaint(config=None):
    with pytest.raises(SettingsError) as caught:
        load_settings(config)
    return str(caught.value)


def test_an_option_beats_the_environment_which_beats_the_file(file, monkeypatch):
    monkeypatch.setenv("GIVENS_PORT", "2")
    monkeypatch.setenv("GIVENS_WORKERS", "2")
    settings = load_settings(file("port = 1\nworkers = 1\nretries = 1"), port=3, workers=None)
    assert (settings.port, settings.workers, settings.retries, settings.mode) == (3, 2, 1, "enforce")


def test_the_environment_can_name_the_file_and_an_empty_variable_is_unset(file, monkeypatch):
    monkeypatch.setenv("GIVENS_CONFIG", str(file('Analyst-Model = "reader"')))
    monkeypatch.setenv("GIVENS_ANALYST_MODEL", "")
    assert load_settings().analyst_model == "reader"


def test_a_profile_inherits_the_policy_from_the_file_and_the_environment(file, monkeypatch):
    monkeypatch.setenv("GIVENS_POLICY__TRIGGERS__TOKENS", "900")
    text = "[policy]\nmax_blocks = 1\ntriggers.turns = 5\n[profiles.quick]\ntriggers.turns = 2"
    settings = load_settings(file(text))
    quick = settings.profiles["quick"]
    assert (quick.max_blocks.draft, quick.triggers.turns, quick.triggers.tokens) == (1, 2, 900)
    assert (settings.policy.triggers.turns, settings.policy.triggers.tokens) == (5, 900)


@pytest.mark.parametrize("value", ["a.test,b.test", " a.test , b.test, ", '["a.test", "b.test"]'])
def test_a_list_in_the_environment_is_json_or_has_commas(monkeypatch, value):
    monkeypatch.setenv("GIVENS_ALLOWED_HOSTS", value)
    assert load_settings().allowed_hosts == ("a.test", "b.test")


def test_the_local_model_changes_defaults_but_not_choices(monkeypatch):
    assert (load_settings().analyst_style, load_settings(local=True).analyst_style) == (None, "questions")
    monkeypatch.setenv("GIVENS_ANALYST_STYLE", "json")
    assert load_settings(local=True).analyst_style == "json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_is_read_as_any_editor_saves_it(file, encoding, newline):
    settings = load_settings(file(f'port = 1{newline}analyst_model = "모델\u2028é"'.encode(encoding)))
    assert (settings.port, settings.analyst_model) == (1, "모델\u2028é")


@pytest.mark.parametrize(
    ("text", "sentence"),
    [
        ("port = 70000", "The setting port is not valid: it should be less than or equal to 65535."),
        ('mode = "on"', "The setting mode is not valid: it should be 'enforce', 'shadow' or 'off'."),
        ("analyst_timeout = inf", "The setting analyst_timeout is not valid: it should be a finite number."),
        ("upstream_key = 12345", "The setting upstream_key is not valid: it should be a text in quotes."),
        ("profiles = 3", "The setting profiles is not valid: it should be a table."),
        ("profiles.a = 3", "The setting profiles.a is not valid: it should be a table."),
        ("upstraem = 1", "There is no setting named upstraem; the nearest is upstream."),
        ('_env_file = "x"', "There is no setting named _env_file."),
        ('gate = "off"', "There is no setting named gate; gate belongs under [policy]."),
        ("[policy]\nport = 1", "There is no setting named policy.port; port belongs above the file's first [table]."),
        ("profiles.a.restart = true", "There is no setting named profiles.a.restart; the nearest is restarts."),
        ('[[policy.prerequisites]]\nname = "a"', "The setting policy.prerequisites[1].question is missing."),
    ],
)
def test_a_bad_value_gets_one_sentence_that_names_it(file, text, sentence):
    assert complaint(file(text)) == sentence


@pytest.mark.parametrize(
    ("name", "value", "sentence"),
    [
        ("PORT", "eighty", "The setting port is not valid: it should be a valid integer."),
        ("POLICY", "{gate", "A list or a table in GIVENS_POLICY should be JSON."),
        (
            "POLICY__MAX_BLOCKS",
            "-1",
            "The setting policy.max_blocks.problem is not valid: it should be greater than or equal to 0.",
        ),
        ("POLICY__CONTEXT", "<a>", "A list or a table in GIVENS_POLICY should be JSON."),
    ],
)
def test_so_does_a_bad_variable(monkeypatch, name, value, sentence):
    monkeypatch.setenv(f"GIVENS_{name}", value)
    assert complaint() == sentence


def test_a_file_that_cannot_be_read_says_why(file, tmp_path):
    assert complaint(tmp_path / "absent.toml").endswith("absent.toml: No such file or directory.")
    assert complaint(file('host = "é"'.encode("latin-1"))).endswith("save it as UTF-8.")
    assert "line 2" in complaint(file("port = 1\nhost = localhost"))


async def test_serve_reports_the_setting_that_wins_in_one_line(file, tmp_path):
    run = await givens("serve", "--config", file("port = 0"), "--mode", "on", cwd=tmp_path, GIVENS_MODE="off")
    assert run.complaint == "Error: The setting mode is not valid: it should be 'enforce', 'shadow' or 'off'."


def test_a_removed_setting_is_named_wherever_it_is_set(file, monkeypatch):
    assert "The setting speculate has been removed" in complaint(file("speculate = false"))
    monkeypatch.setenv("GIVENS_MAX_NESTING", "50")
    assert "The setting max_nesting has been removed" in complaint()


def test_the_variables_that_kubernetes_sets_for_a_service_named_givens_are_no_settings(monkeypatch):
    for name in ("PORT", "PORT_8400_TCP", "SERVICE_HOST", "DATABASE_PORT"):
        monkeypatch.setenv(f"GIVENS_{name}", "tcp://10.0.0.7:8400")
    assert load_settings().port == 8400
