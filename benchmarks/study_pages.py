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
# A mark is `findings`, or names a part's table as `part: the start of its caption`.
_MARKED = re.compile(r"(<!-- results\.json: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def shipped_results():
    return json.loads((SHIPPED / RESULTS_FILE).read_bytes())


def our_figures(finding):
    kept = " (kept from an earlier run)" if finding.from_earlier_run else ""
    return ("<br>".join(map(str, finding.ours)) or "-") + kept


def blocks(results, mark):
    if mark == "findings":
        rows = [
            [one.claim.words, str(one.claim.theirs), our_figures(one), f"**{one.verdict}**"]
            for one in findings.findings(results)
        ]
        return [Table("", ["The paper found", "Its figures", "Ours", "Did it hold?"], rows), findings.RULE]
    part, _, caption = mark.partition(": ")
    tables = (block for block in report.section(part, results[part]) if isinstance(block, Table))
    return [next(table for table in tables if table.caption.startswith(caption))]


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
