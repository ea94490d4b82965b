from string import Template

import pytest

from givens.core.prompt.phrases import shipped


@pytest.mark.parametrize("language", shipped())
def test_each_language_has_the_placeholders_that_english_has(language):
    def placeholders(phrases):
        return {name: Template(text).get_identifiers() for name, text in phrases if isinstance(text, str)}

    assert placeholders(shipped()[language]) == placeholders(shipped()["en"])
