from givens.core.gate.policy import Policy
from givens.settings import Settings
from tools.settings_reference import PAGE, reference


def test_the_page_is_current():
    assert PAGE.read_text("utf-8") == reference(), "Run `uv run python -m tools.settings_reference`."


def test_every_setting_and_policy_key_is_explained():
    rows = [line.split("|") for line in reference().splitlines() if line.startswith("| `")]
    assert {name.strip(" `") for _, name, _, meaning, _ in rows if meaning.strip()} >= {
        *Settings.model_fields,
        *Policy.model_fields,
    }
