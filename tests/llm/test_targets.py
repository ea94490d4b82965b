"""Which address and which key a model's name leads to."""

import pytest

from givens.llm.targets import ANTHROPIC, OPENAI, PROVIDERS, target_for
from givens.service.errors import RefusedError
from givens.settings import SettingsError, load_settings

GATEWAY, OTHER = "https://gateway.example/v1", "https://other.example/v1"
OWN = {"upstream": GATEWAY, "upstream_key": "own"}


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for name in (*PROVIDERS.values(), "ANTHROPIC_API_BASE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GEMINI_API_KEY", "gemini-key")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:8400")


def named(**fields):
    return {"models": {"m": fields}}


@pytest.mark.parametrize(
    ("settings", "model", "expected"),
    [
        ({}, "gpt", ("gpt", OPENAI, None, "client")),
        ({"upstream": GATEWAY}, "gpt", ("gpt", GATEWAY, None, "client")),
        (OWN, "gpt", ("gpt", GATEWAY, None, "own")),
        (OWN, "gemini/flash", ("gemini/flash", GATEWAY, None, "own")),
        ({}, "gemini/flash", ("flash", None, "gemini", "gemini-key")),
        ({"upstream_key": "own"}, "groq/llama", ("llama", None, "groq", "client")),
        ({"upstream_key": "own"}, "anthropic/claude-x", ("claude-x", ANTHROPIC, "anthropic", "client")),
        ({}, "claude-x", ("claude-x", ANTHROPIC, "anthropic", "client")),
        ({}, "bedrock/claude", ("bedrock/claude", OPENAI, None, "client")),
        (OWN | named(model="gpt"), "m", ("gpt", GATEWAY, None, "own")),
        (OWN | named(url=OTHER), "m", ("m", OTHER, None, "client")),
        (OWN | named(url=OTHER, key="theirs"), "m", ("m", OTHER, None, "theirs")),
        (OWN | named(provider="gemini"), "m", ("m", None, "gemini", "gemini-key")),
        (OWN | named(provider="gemini", url=OTHER), "m", ("m", OTHER, "gemini", "client")),
        (OWN | named(url=OTHER, key_env="GEMINI_API_KEY"), "m", ("m", OTHER, None, "gemini-key")),
    ],
)
def test_a_name_leads_to_one_address_and_the_key_that_belongs_to_it(settings, model, expected):
    target = target_for(load_settings(**settings), model, model, "client")
    assert (target.model, target.url, target.provider, target.key) == expected


def test_the_clients_key_does_not_follow_the_analyst_to_another_server():
    settings = load_settings(**named(url=OTHER))
    assert target_for(settings, "m", "gpt", "client").key is None
    assert target_for(settings, "gpt-mini", "claude-x", "client").key is None
    assert target_for(settings, "gpt-mini", "gpt", "client").key == "client"


def test_an_anthropic_key_never_goes_to_the_default_upstream():
    assert target_for(load_settings(), "a-typo", "a-typo", "sk-ant-1").key is None
    assert target_for(load_settings(), "", "", "sk-ant-1", anthropic=True).url == ANTHROPIC


@pytest.mark.parametrize("name", ["../files", "a/../b", "a?key=b", "a#b", "https://other.example", "a b"])
def test_a_providers_model_cannot_be_named_so_as_to_change_the_url(name):
    with pytest.raises(RefusedError, match="not a name"):
        target_for(load_settings(), f"gemini/{name}", f"gemini/{name}", None)


@pytest.mark.parametrize("url", ["gateway.example/v1", "https://a.example/v1?x=1", "https://:pw@a.example/v1"])
def test_an_address_that_is_no_base_url_is_refused(url):
    with pytest.raises(SettingsError, match="upstream"):
        load_settings(upstream=url)
