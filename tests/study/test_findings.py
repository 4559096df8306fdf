"""The verdicts, and the pages that show the shipped ones."""

import json
import re
from pathlib import Path

import pytest

from benchmarks.study_pages import DOC, SHIPPED, filled, shipped_results
from meme_models.evaluation.metrics import estimate
from meme_models.study import PARTS
from meme_models.study.findings import findings, verdict
from meme_models.study.report import report

ABOVE, ACROSS, BELOW = estimate(0.2, 0.1, 0.3), estimate(0.1, 0, 0.2), estimate(-0.2, -0.3, -0.1)
STALE = "Run `python -m benchmarks.study_pages`."
# Each card's verdict, and its charts as a screen reader meets them.
CARDS = [
    (
        "? Unclear",
        "Paper: Accuracy Both 0.833 Picture only 0.830 Text only 0.761",
        "Ours: AUROC Both 0.69 Picture only 0.66 Text only 0.67",
    ),
    (
        "? Unclear",
        "Paper: Accuracy Picture only 0.830 Text only 0.761",
        "Ours: AUROC Picture only 0.66 Text only 0.67",
    ),
    (
        "◐ In part",
        "Paper: F1 of Late Fusion Facebook (synthetic) 0.471 Pinterest (real) 0.377",
        "Ours: F1 of Late Fusion "
        "template-memes (synthetic) 0.50 religious-hate (real) 0.15 multi3hate (real) 0.17",
        "Ours: AUROC of Late Fusion "
        "template-memes (synthetic) 0.69 religious-hate (real) 0.59 multi3hate (real) 0.78",
    ),
    (
        "✗ Did not hold",
        "Paper: F1 on Pinterest CLIP probe 0.569 CLIP zero-shot (best other) 0.543",
        "Ours: AUROC on religious-hate CLIP probe 0.62 CLIP zero-shot (best other) 0.66",
        "Ours: AUROC on multi3hate CLIP probe 0.55 Text BERT (best other) 0.79",
    ),
    (
        "? Unclear",
        "Paper: F1 of Text BERT True captions 0.408 OCR 0.320",
        "Ours: AUROC of Text BERT True captions 0.75 OCR 0.73",
    ),
    (
        "◐ In part",
        "Paper: Match, filtered EasyOCR 0.67 Tesseract 0.58",
        "Ours: Match, filtered EasyOCR 0.37 Tesseract 0.34",
        "Ours: Match, unfiltered EasyOCR 0.51 Tesseract 0.38",
    ),
    (
        "◐ In part",
        "Paper: Traditional memes Facebook (synthetic) 96% Pinterest (real) 77%",
        "Ours: Traditional memes template-memes (synthetic) 100% "
        "religious-hate (real) 92% multi3hate (real) 100% wild-harmless (real) 93%",
    ),
]
DRAWN_BARS = """rows => rows.map(row => {
    const [track, bar] = ["::before", "::after"].map(part => getComputedStyle(row, part));
    return {
        text: row.lastChild.textContent,
        share: parseFloat(bar.width) / parseFloat(track.width),
        colour: bar.backgroundColor,
    };
})"""


def texts(locator):
    return [" ".join(text.split()) for text in locator.all_inner_texts()]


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
    assert [list(chart.values.values()) for chart in found.ours] == [[at_home, wild, wild]] * 2


def test_findings_that_are_untested_or_from_an_earlier_run_say_so(new_page):
    old = json.loads((Path(__file__).parent / "results_of_0_1_0.json").read_bytes())
    results = shipped_results() | {name: part | {"kept": True} for name, part in old.items()}
    results["synthetic"] = {"status": "skipped", "reason": "It needs synthetic memes."}
    page = new_page()
    page.set_content(report(results))
    cards, untested = texts(page.locator(".study-finding")), [False, False, True, True, False, False, True]
    assert ["Not tested" in card for card in cards] == untested
    assert ["Ours:" not in card for card in cards] == untested
    assert ["kept from an earlier run" not in card for card in cards] == untested
    assert filled("<!-- results.json: findings -->\n<!-- end -->", results).count("an earlier run") == 4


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
def test_the_tab_leads_with_a_chart_for_each_finding(server, new_page, width, height, scheme):
    page = new_page(viewport={"width": width, "height": height}, color_scheme=scheme)
    page.goto(server.url)
    page.get_by_role("tab", name="Study").click()
    tab = page.locator("article.study")
    tab.get_by_text(PARTS["fairness"].title).first.wait_for()
    assert texts(tab.locator(".study-tally")) == ["◐ In part 3 of 7 ✗ Did not hold 1 of 7 ? Unclear 3 of 7"]
    cards = tab.locator(".study-finding").all()
    assert [tuple(texts(card.locator(".study-verdict, figure"))) for card in cards] == CARDS
    assert cards[0].locator("figure").first.bounding_box()["y"] < height
    for chart in tab.locator(".study-chart").all():
        first, *others = bars = chart.locator("div").evaluate_all(DRAWN_BARS)
        assert all(bar["colour"] != first["colour"] for bar in others)
        for bar in bars:
            assert bar["share"] == pytest.approx(float(bar["text"].replace("%", "e-2")), abs=0.006)
    assert not tab.get_by_text("0.5 is chance. F1").is_visible()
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
