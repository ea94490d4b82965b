import pytest

from givens.service.models import style_by_name
from givens.settings import load_settings

SMALL = """
HuggingFaceTB/SmolLM2-1.7B-Instruct HuggingFaceTB/SmolLM2-135M-Instruct smollm2 llama3.2 llama3.2:latest llama3.2:1b
meta-llama/Llama-3.2-3B-Instruct-Turbo us.meta.llama3-2-3b-instruct-v1:0 qwen2.5:0.5b gemma3:270m gemma-3n-E4B-it
granite-3.3-2b-instruct-Q4_K_M.gguf microsoft/Phi-4-mini-instruct phi3:mini Qwen3-4B-Instruct-2507 ollama/gemma3:4b
HuggingFaceTB/SmolLM3-3B
"""
OTHER = """
gpt-4o-mini gpt-4.1-nano claude-sonnet-4[1m] gemini-2.5-flash gpt-oss:20b llama3.1:8b llama3.2-vision llama3.2:90b
mixtral-8x22b mixtral:8x3b Qwen3-30B-A3B-Instruct qwen2.5-14b-instruct-1m llama-3.1-70b-4bit phi4 gemma3:27b
my-deployment ft:gpt-4o:acme::9a3b2c qwen3:4b deepseek-r1:1.5b Phi-4-mini-reasoning
"""


@pytest.mark.parametrize(("names", "style"), [(SMALL, "questions"), (OTHER, "json")], ids=["small", "other"])
def test_only_a_small_model_that_answers_at_once_is_asked_questions(names, style):
    assert {name: style_by_name(name) for name in names.split()} == dict.fromkeys(names.split(), style)


@pytest.mark.parametrize(
    ("options", "requested", "style"),
    [
        ({}, "llama3.2:3b", "questions"),
        ({"analyst_model": "gpt-4o-mini"}, "llama3.2:3b", "json"),
        ({"analyst_model": "llama3.2:3b"}, "gpt-4o", "questions"),
        ({"models": {"quick": {"model": "llama3.2:3b"}}}, "quick", "questions"),
        ({"analyst_style": "json"}, "llama3.2:3b", "json"),
        ({"analyst_style": "questions"}, "gpt-4o", "questions"),
        ({"local": True}, "gpt-4o", "questions"),
    ],
)
def test_the_model_that_reads_decides_unless_a_style_is_set(options, requested, style):
    assert load_settings(**options).style_for(requested) == style


def test_the_window_comes_from_litellms_table_unless_it_is_set():
    settings = load_settings(models={"fast": {"model": "gpt-4o"}})
    names = ("gpt-4", "fast", "gateway/gpt-4o", "unheard-of")
    assert [settings.window(name) for name in names] == [8192, 128_000, 128_000, None]
    assert load_settings(context_window=1000).window("gpt-4") == 1000
