"""Check each of the papers' claims against a study's results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from meme_models.evaluation.metrics import Estimate
from meme_models.models.meme_type import TYPES
from meme_models.study.comparison import OCR, TRUE, difference
from meme_models.study.contenders import PROBE
from meme_models.study.inputs import Figures
from meme_models.study.parts.synthetic import drops_on_real_sets

HELD, IN_PART, FAILED, UNCLEAR, UNTESTED = "Held", "In part", "Did not hold", "Unclear", "Not tested"
RULE = (
    "Each finding is put as one or more gaps, which are above zero if the paper is right. "
    f"{HELD}: the 95% interval of every gap is above zero. {IN_PART}: some are. "
    f"{FAILED}: none is, and at least one is wholly below zero. "
    f"{UNCLEAR}: every interval takes in zero, so these memes cannot tell."
)
KEPT_MARK = " \N{DAGGER}"
NOTE = (
    "Where one measure has two figures for real memes, each is from another set."
    f"{KEPT_MARK} marks figures that are kept from an earlier run."
)
_PIXELS, _WILD = "Hate Speech in Pixels (Sabat et al., 2019)", "Memes in the Wild (Kirk et al., 2021)"

# Our figures in words, and the gaps by name.
Evidence = tuple[str, dict[str, Estimate]]
Check = Callable[[Figures], Evidence | None]


@dataclass(frozen=True)
class Claim:
    paper: str
    words: str
    their_figure: str
    part: str
    evidence: Check


@dataclass(frozen=True)
class Finding:
    """One claim with its verdict, our own figures, and the gaps that decided it."""

    claim: Claim
    verdict: str
    our_figure: str
    gaps: Mapping[str, Estimate]


_CLAIMS: list[Claim] = []


def verdict(gaps: Sequence[Estimate]) -> str:
    """Say whether a claim held, from the intervals of gaps that are above zero if it is right."""
    if not gaps:
        return UNTESTED
    if any(above := [gap["low"] > 0 for gap in gaps]):
        return HELD if all(above) else IN_PART
    return FAILED if any(gap["high"] < 0 for gap in gaps) else UNCLEAR


def findings(results: Mapping[str, Figures]) -> list[Finding]:
    """Judge each of the papers' claims by a study's results."""
    found = []
    for claim in _CLAIMS:
        figures = results[claim.part]
        ours, gaps = (figures["status"] == "done" and claim.evidence(figures)) or ("-", {})
        mark = KEPT_MARK if gaps and figures["kept"] else ""
        found.append(Finding(claim, verdict(list(gaps.values())), ours + mark, gaps))
    return found


def _claim(paper: str, words: str, their_figure: str, part: str) -> Callable[[Check], Check]:
    """Register a paper's claim, to be checked by the decorated function on the figures of one part."""

    def register(check: Check) -> Check:
        _CLAIMS.append(Claim(paper, words, their_figure, part, check))
        return check

    return register


def _values_text(*estimates: Estimate) -> str:
    """Write the estimates' values to two places, joined by "and"."""
    return " and ".join(format(got["value"], ".2f") for got in estimates)


def _ablation_areas(figures: Figures) -> dict[str, Estimate]:
    """Return the AUROC of each input of the ablation. Format 1 has it only with an interval over seeds."""
    runs = figures["recipes"]["Our recipe"]
    return figures.get("auroc_of_seeds_averaged") or {inputs: got["auroc"] for inputs, got in runs.items()}


def _ablation_gap(figures: Figures, key: str, one: str, other: str) -> dict[str, Estimate]:
    """Return the named gap between two inputs. Format 1 stored only one, so others are worked out."""
    name, areas = f"{one}, less {other.lower()}", _ablation_areas(figures)
    if key in figures:
        return {name: figures[key]}
    return {f"{name} (interval over seeds, not memes)": difference(areas[one], areas[other])}


@_claim(
    _PIXELS,
    "Picture and text together beat either alone",
    "Accuracy 0.833; alone 0.830 and 0.761",
    "ablation",
)
def _both_beat_either(figures: Figures) -> Evidence:
    """Gather the AUROC by which picture and text together beat each one alone."""
    got = _ablation_areas(figures)
    words = f"AUROC {_values_text(got['Both'])}; alone {_values_text(got['Picture only'], got['Text only'])}"
    by_text = _ablation_gap(figures, "auroc_gained_by_text", "Both", "Picture only")
    return words, by_text | _ablation_gap(figures, "auroc_gained_by_picture", "Both", "Text only")


@_claim(_PIXELS, "The picture tells more than the text", "Accuracy 0.830; text 0.761", "ablation")
def _picture_beats_text(figures: Figures) -> Evidence:
    """Gather the AUROC by which the picture alone beats the text alone."""
    got = _ablation_areas(figures)
    words = f"AUROC {_values_text(got['Picture only'])}; text {_values_text(got['Text only'])}"
    return words, _ablation_gap(figures, "picture_ahead_of_text", "Picture only", "Text only")


@_claim(_WILD, "Models taught on synthetic memes fall on real ones", "F1 0.471; real 0.377", "synthetic")
def _models_fall(figures: Figures) -> Evidence | None:
    """Gather how much F1 and AUROC the paper's two models lose from synthetic memes to real ones.

    F1, the paper's measure, also falls when a threshold stops fitting.
    """
    models, measures = ("Late Fusion", "Concat BERT"), {"F1": "f1", "AUROC": "auroc"}
    if not (real := list(figures["probe_ahead_by"])):
        return None
    got, source = figures["models"][models[0]], figures["synthetic"]
    words = (
        f"{name} {_values_text(got[source][key])}; real {_values_text(*(got[data][key] for data in real))}"
        for name, key in measures.items()
    )
    return ". ".join(words), {
        f"{name} of {model}: synthetic, less {data}": fall
        for name, key in measures.items()
        for model in models
        for data, fall in drops_on_real_sets(figures, model, key).items()
    }


@_claim(_WILD, "The CLIP probe carries over best", "F1 0.569; best other 0.543", "synthetic")
def _probe_is_best(figures: Figures) -> Evidence | None:
    """Gather the CLIP probe's lead in AUROC over the best other model, on each real set."""
    models, leads = figures["models"], figures["probe_ahead_by"]
    if not leads:
        return None
    rivals = {name: min(gaps, key=lambda model: gaps[model]["value"]) for name, gaps in leads.items()}
    ours = [models[PROBE][name]["auroc"] for name in rivals]
    theirs = [models[rival][name]["auroc"] for name, rival in rivals.items()]
    return f"AUROC {_values_text(*ours)}; best other {_values_text(*theirs)}", {
        f"The probe, less {rival}, on {name}": leads[name][rival] for name, rival in rivals.items()
    }


@_claim(_WILD, "OCR's mistakes cost a text model", "F1 0.408; by OCR 0.320", "models")
def _ocr_costs(figures: Figures) -> Evidence | None:
    """Gather the AUROC that Text BERT loses when it is given OCR's captions in place of the true ones."""
    if not figures["true_captions"]:
        return None
    true, read = (figures["models"]["Text BERT"][column]["auroc"] for column in (TRUE, OCR))
    name = "Text BERT: true captions, less OCR"
    words = f"AUROC {_values_text(true)}; by OCR {_values_text(read)}"
    if "lost_to_ocr" in figures:
        return words, {name: figures["lost_to_ocr"]["Text BERT"]}
    return words, {f"{name} (interval not paired, so too wide)": difference(true, read)}


@_claim(_WILD, "EasyOCR reads real memes better than Tesseract", "Match 0.67 vs 0.58", "ocr")
def _easyocr_beats_tesseract(figures: Figures) -> Evidence | None:
    """Gather EasyOCR's lead over Tesseract in caption match, with and without the paper's filter."""
    if not {"easyocr", "tesseract"} <= figures["engines"].keys():
        return None
    pinned = [figures["filters"][engine]["pin"] for engine in ("easyocr", "tesseract")]
    plain = [figures["engines"][engine] for engine in ("easyocr", "tesseract")]
    return "Match {} vs {}; unfiltered {} vs {}".format(*map(_values_text, (*pinned, *plain))), {
        "EasyOCR, less Tesseract, behind the paper's Pin filter": difference(*pinned),
        "EasyOCR, less Tesseract, with no filter": difference(*plain),
    }


@_claim(_WILD, "Real memes come in more forms", "Traditional 96%; real 77%", "types")
def _real_memes_vary(figures: Figures) -> Evidence | None:
    """Gather how much commoner traditional memes are in the synthetic set than in each real one."""
    if not (synthetic := figures.get("synthetic")):
        return None
    real = dict(figures["shares"][TYPES[0]])
    made = real.pop(synthetic)
    ends = dict.fromkeys(f"{pick(got['value'] for got in real.values()):.0%}" for pick in (min, max))
    return f"Traditional {made['value']:.0%}; real {' to '.join(ends)}", {
        f"Share of traditional memes: synthetic, less {name}": difference(made, got)
        for name, got in real.items()
    }
