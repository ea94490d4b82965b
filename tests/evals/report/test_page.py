import re
from xml.etree import ElementTree

from givens.evals.measures import MEASURES
from givens.evals.report.figures import notes
from givens.evals.report.output import page
from givens.evals.report.plots import plots
from givens.evals.summary import summarise
from tests.evals.support import CONDITIONS, CORRECTED, JARS, RIGHT, WRONG, played

MARKUP = "<blink>a & b</blink>"


def test_text_from_tasks_models_and_ledgers_is_escaped():
    fields = {
        "task": JARS | {"question": MARKUP},
        "conditions": CONDITIONS.model_copy(update={"model": MARKUP}),
        "ledger": {"goal": MARKUP, "withdrawn": [{"text": MARKUP}]},
        "decisions": {"turns": [{"action": "restart", "prompt": [{"role": "user", "content": MARKUP}]}]},
    }
    outcomes = [played("givens", MARKUP, **fields), played("full", row=1, error=MARKUP, turns=[])]
    html = page(summarise(outcomes), outcomes)

    assert "<blink>" not in html
    assert "&lt;blink&gt;a &amp; b" in html


def test_the_page_loads_nothing():
    outcomes = [played("full", RIGHT)]
    assert re.findall(r'(?:src|href)="[^#]|url\(|@import|<script', page(summarise(outcomes), outcomes)) == []


def test_the_first_plot_is_an_svg_document():
    svg = ElementTree.fromstring(plots(summarise([played("sharded", WRONG), played("givens", RIGHT)]))[0])
    assert svg.findtext("{http://www.w3.org/2000/svg}desc") == "sharded: 0%. givens: 100%. "


def test_every_measure_has_a_figure():
    outcomes = [played(name, WRONG, task=CORRECTED, order=n) for name in ("full", "givens") for n in (0, 1)]
    assert summarise(outcomes).settings["givens"].measures.keys() <= MEASURES.keys()


def test_a_model_that_fails_even_in_full_is_said_to_show_nothing():
    [note] = notes(summarise([played("full", WRONG), played("sharded", WRONG)]))
    assert "even in full" in note
