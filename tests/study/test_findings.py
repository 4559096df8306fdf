"""The verdicts, and the pages that show the shipped ones."""

import re

import pytest

from benchmarks.study_pages import DOC, SHIPPED, filled, shipped_results
from meme_models.evaluation.metrics import estimate
from meme_models.study import PARTS
from meme_models.study.findings import findings, verdict
from meme_models.study.report import report

ABOVE, ACROSS, BELOW = estimate(0.2, 0.1, 0.3), estimate(0.1, 0, 0.2), estimate(-0.2, -0.3, -0.1)
STALE = "Run `python -m benchmarks.study_pages`."


@pytest.mark.parametrize(
    ("gaps", "expected"),
    [
        ([], "Not tested"),
        ([ABOVE, ABOVE], "Held"),
        ([ABOVE, ACROSS], "In part"),
        ([ABOVE, BELOW], "In part"),
        ([ACROSS], "Unclear"),
        ([ACROSS, BELOW], "Did not hold"),
    ],
)
def test_a_verdict_goes_by_the_intervals(gaps, expected):
    assert verdict(gaps) == expected


@pytest.mark.parametrize(("at_home", "wild", "expected"), [(0.9, 0.6, "Held"), (0.6, 0.9, "Did not hold")])
def test_the_fall_on_real_memes_follows_the_results(at_home, wild, expected):
    results = shipped_results()
    for tests in results["synthetic"]["models"].values():
        for name, got in tests.items():
            area = at_home if name == results["synthetic"]["synthetic"] else wild
            got["auroc"] = got["f1"] = estimate(area, area - 0.05, area + 0.05)
    (found,) = (one for one in findings(results) if "fall on real" in one.claim.words)
    assert found.verdict == expected
    assert found.our_figure.startswith(f"F1 {at_home:.2f}; real {wild:.2f}")


def test_the_manual_has_the_shipped_figures():
    doc, results = DOC.read_text(encoding="utf-8"), shipped_results()
    assert filled(doc, results) == doc, STALE
    results["curve"]["fusion_as_shipped"]["value"] = 0.123
    assert "0.123" in filled(doc, results)


def test_the_shipped_report_has_the_shipped_figures():
    def without_plots(page):
        """Their coordinates change with Matplotlib's version."""
        return re.sub(r"<svg.*?</svg>", "", page, flags=re.DOTALL)

    shipped = (SHIPPED / "report.html").read_text(encoding="utf-8")
    assert without_plots(report(shipped_results())) == without_plots(shipped), STALE


@pytest.mark.parametrize(("width", "height", "scheme"), [(1280, 720, "light"), (390, 844, "dark")])
def test_the_tabs_first_screen_says_which_findings_held(server, new_page, width, height, scheme):
    page = new_page(viewport={"width": width, "height": height}, color_scheme=scheme)
    page.goto(server.url)
    page.get_by_role("tab", name="Study").click()
    tab, found = page.locator("article.study"), findings(shipped_results())
    tab.get_by_text(PARTS["fairness"].title).first.wait_for()
    for row, one in zip(tab.locator(".study-finding").all(), found, strict=True):
        box, said = row.bounding_box(), row.inner_text()
        assert box["y"] + box["height"] <= height
        assert all(words in said for words in (one.claim.their_figure, one.our_figure, one.verdict))
    assert "Not tested" not in tab.inner_text()
    assert not tab.locator("svg:visible").count()

    for summary in tab.locator("summary").all():
        summary.press("Enter")
    text, plots = tab.inner_text(), tab.locator("svg:visible").all()
    assert len(plots) >= len(PARTS)
    assert all(box["x"] + box["width"] <= width for box in (plot.bounding_box() for plot in plots))
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert text.index("fusion") == text.index("fusion is the model")
    assert text.lower().index("label 1") == text.index("Label 1 marks")
    assert not re.search("Skipped|(Best|Worst) predictions", text)
    assert not tab.locator("img").count()
