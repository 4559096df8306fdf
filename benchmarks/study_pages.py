"""Write the Study tab's report and the figures of docs/results.md from the shipped results.json.

Run `python -m benchmarks.study_pages` after a study, or after changing how one is shown.
"""

import json
import re
import textwrap
from pathlib import Path

from meme_models.common.tables import markdown_table
from meme_models.study import findings, report
from meme_models.study.blocks import Table
from meme_models.study.run import REPORT_FILE, RESULTS_FILE

ROOT = Path(__file__).parents[1]
SHIPPED, DOC = ROOT / "meme_models/study/shipped", ROOT / "docs/results.md"
# A mark names a part, or one table of it as `part: the start of its caption`.
_MARKED = re.compile(r"(<!-- results\.json: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def shipped_results():
    return json.loads((SHIPPED / RESULTS_FILE).read_bytes())


def blocks(results, mark):
    found = findings.findings(results)
    rows = [[one.claim.words, one.claim.their_figure, one.our_figure, f"**{one.verdict}**"] for one in found]
    headings = ["The paper found", "Its figures", "Ours", "Did it hold?"]
    whole = {
        "findings": [Table("", headings, rows), findings.NOTE, findings.RULE, report.gaps_table(found)],
        "runs": [report.runs_table(results), report.sets_table(results)],
    }
    if mark in whole:
        return whole[mark]
    part, _, caption = mark.partition(": ")
    section = report.section(part, results[part])
    if not caption:
        return [block for block in section if isinstance(block, str | Table)]
    (table,) = (block for block in section if isinstance(block, Table) and block.caption.startswith(caption))
    return [table]


def markdown(block):
    if isinstance(block, str):
        return textwrap.fill(block, 120, break_on_hyphens=False)
    return (f"**{block.caption}**\n\n" if block.caption else "") + markdown_table(block.headings, block.rows)


def filled(doc, results):
    def fill(marked):
        return "\n\n".join([marked[1].rstrip(), *map(markdown, blocks(results, marked[2])), marked[3]])

    return _MARKED.sub(fill, doc)


if __name__ == "__main__":
    results = shipped_results()
    (SHIPPED / REPORT_FILE).write_text(report.report(results), encoding="utf-8")
    DOC.write_text(filled(DOC.read_text(encoding="utf-8"), results), encoding="utf-8")
