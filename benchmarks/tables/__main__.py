"""Write the saved results into docs/benchmarks.md, between its markers: python benchmarks/tables"""

from pathlib import Path

import costs
import defences
import no_controls
import private_data
import readers
import training_data
import watermarks
from cells import NEW, keep_new_results

DOCS = Path(__file__).parents[2] / "docs"


def markdown(rows):
    return "".join(
        f"| {' | '.join(cells)} |\n".replace("  ", " ")
        for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows))
    )


def with_tables(text):
    for table in (
        *training_data.TABLES,
        *no_controls.TABLES,
        *watermarks.TABLES,
        *private_data.TABLES,
        *defences.TABLES,
        *costs.TABLES,
        *readers.TABLES,
    ):
        before, marker, rest = text.partition(f"<!-- table: {table.__name__} -->\n")
        text = before + marker + markdown(list(table())) + rest[rest.index("<!-- end -->") :]
    return text


def draw_word_use():
    from hf_guard import load_result
    from hf_guard.report.contents import pages_of

    (plot,) = pages_of(load_result(NEW / "student.json"))[0].plots
    plot.draw().savefig(DOCS / "word-use.png", dpi=120)


if __name__ == "__main__":
    keep_new_results()
    page = DOCS / "benchmarks.md"
    page.write_text(with_tables(page.read_text(encoding="utf-8")), encoding="utf-8")
    if (NEW / "student.json").exists():
        draw_word_use()
