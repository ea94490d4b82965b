import pytest

from givens.core.text.scripts import language_by_script


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("What does 안녕하세요 mean?", None),
        ("Translate ありがとうございます", None),
        ("김치 is what I want to cook", None),
        ("Write a poem about 北京", None),
        ("Python으로 quicksort를 구현해 주세요", "ko"),
        ("帮我写一个Python函数", "zh"),
        ("Pythonで関数を書いてください", "ja"),
    ],
)
def test_the_language_is_that_of_most_words(text, language):
    assert language_by_script(text) == language
