from string import Template

import pytest

from givens.core.wording import shipped


@pytest.mark.parametrize("language", shipped())
def test_each_language_has_the_placeholders_that_english_has(language):
    def placeholders(words):
        return {name: Template(text).get_identifiers() for name, text in words if isinstance(text, str)}

    assert placeholders(shipped()[language]) == placeholders(shipped()["en"])
