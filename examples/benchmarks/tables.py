"""Write the results into docs/benchmarks.md, between its markers.

New results are first copied to results/, which is committed, so that one arm can be run again without the others.
"""

import json
import re
import shutil
from pathlib import Path

NEW, RESULTS = Path("benchmark-results"), Path(__file__).with_name("results")
DOCS = Path(__file__).parents[2] / "docs"


def results(pattern):
    """By file name."""
    for path in NEW.glob(f"{pattern}.json"):
        (RESULTS / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, RESULTS / path.parent.name)
    return {path.stem: json.loads(path.read_text()) for path in sorted(RESULTS.glob(f"{pattern}.json"))}


def p_text(value):
    return f"{value:.2g}" if value >= 0.001 else re.sub(r"e-0*", "e-", f"{value:.1e}")


def found(test):
    return f"{p_text(test['p'])} (z = {test['z']:.1f})"


def ginsew():
    thieves = {
        "": "All 1,200",
        "-tenth": "600, among 5,400 rows of prose",
        "-further": "All, and then an epoch of unmarked answers",
        "-paraphrase": "All, paraphrased",
    }
    for suffix, title in thieves.items():
        for name, run in results(f"chat/ginsew-[2-9]{suffix}").items():
            kept = f", keeping {run['word_pairs_kept']:.0%} of the word pairs" if "word_pairs_kept" in run else ""
            yield {
                "The answers that the student trains on": title + kept,
                "Key": name.split("-")[1],
                "With a reference model": found(run["reference"]),
                "Without": found(run["alone"]),
            }


def rivals():
    marks = {
        "none-0": "No mark",
        "ginsew-2": "GINSEW, key 2",
        "ginsew-3": "GINSEW, key 3",
        "green-list-1": "Green list, bias 2",
        "green-list-weak-1": "Green list, bias 1",
        "synthid-1": "SynthID, runs of 5",
        "synthid-pairs-1": "SynthID, runs of 2",
    }
    for name, title in marks.items():
        for run in results(f"chat/{name}").values():
            alone = run.get("alone", {})
            own = alone.get("own", alone)
            yield {
                "Mark": title,
                "Perplexity": f"{run['perplexity']:.2f} \u00b1 {run['perplexity'] * run['error']:.2f}",
                "The student, by the mark's own test": found(own) if own else "",
                "With repeats weighted": found(alone["weighted"]) if "weighted" in alone else "",
            }


def cater_students():
    for name, run in results("cater/student-*-[1-9]").items():
        _, shift, key = name.split("-")
        yield {
            "Setting": "`order=0`" if shift == "always" else f"`shift={shift}`",
            "Key": key,
            "Frequency shift, as a share of `order=0`'s": f"{run['shift'] / run['shift_unconditional']:.2f}",
            "With a reference model": found(run["reference"]),
            "Without": found(run["alone"]),
        }


def cater_text():
    for name, run in results("cater/text-[4-6]").items():
        yield {
            "Key": name[-1],
            "p-value of 400 marked paragraphs": p_text(run["p"]),
            "Perplexity under distilgpt2": f"{run['perplexity_ratio'] - 1:+.2%}",
            "Frequency shift, as a share of `order=0`'s": f"{run['shift'] / run['shift_unconditional']:.2f}",
            "The same, on the marked sets alone": f"{run['shift'] / run['shift_unconditional_same_sets']:.2f}",
        }


def drw():
    outputs = {"soft": "Probabilities", "hard": "A sampled label", "tagger": "A tagger's probabilities"}
    students = {"distilbert": "DistilBERT", "word_counts": "Word counts", "tagger": "Three layers of BERT"}
    for kind, title in outputs.items():
        for name, run in results(f"drw/{kind}-[1-9]").items():
            for student in (student for student in students if student in run):
                yield {
                    "The API returns": title,
                    "Key": name[-1],
                    "Top labels changed": f"{run['top_label_changed']:.1%}" if "top_label_changed" in run else "",
                    "Student": students[student],
                    "With a reference model": found(run[student]["reference"]),
                    "Without": found(run[student]["alone"]),
                }


def innocents():
    def cell(run):
        return "{}, {}".format(*run["accused"]) + f" (looks: {run['looks']})"

    for name, run in results("innocent/*").items():
        yield {
            "Mark": f"`{name}`",
            "Unmarked outputs": cell(run["outputs"]),
            "An innocent student": cell(run["student"]),
        }


def markdown(rows):
    return "".join(
        f"| {' | '.join(cells)} |\n".replace("  ", " ")
        for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows))
    )


def draw_periodogram():
    from hf_guard import load_result
    from hf_guard.report.pages import page_for

    (plot,) = page_for(load_result(NEW / "periodogram.json").to_dict()).plots
    plot.draw().savefig(DOCS / "periodogram.png", dpi=120)


if __name__ == "__main__":
    text = (page := DOCS / "benchmarks.md").read_text(encoding="utf-8")
    for table in (ginsew, rivals, cater_students, cater_text, drw, innocents):
        if rows := list(table()):
            before, marker, rest = text.partition(f"<!-- table: {table.__name__} -->\n")
            text = before + marker + markdown(rows) + rest[rest.index("<!-- end -->") :]
    page.write_text(text, encoding="utf-8")
    if (NEW / "periodogram.json").exists():
        draw_periodogram()
