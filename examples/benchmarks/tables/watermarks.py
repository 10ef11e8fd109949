"""The watermarks' students, costs and false accusations."""

from cells import p_text, result, results


def found(test):
    verdict = test.get("verdict", "detected")  # the rivals give none
    return f"{p_text(test['p'])} (z = {test['z']:.1f})" + f", `{verdict}`" * (verdict != "detected")


def ginsew():
    thieves = {
        "-thrice": "All 1,200, three times each",
        "": "All 1,200, once",
        "-tenth-thrice": "600 among 5,400 rows of prose, three times each",
        "-tenth": "600 among 5,400 rows of prose, once",
        "-further": "All, once, and then as many unmarked answers",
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
    }
    for name, title in marks.items():
        run = result(f"chat/{name}")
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
            "The same, with a reference": cell(run["student_with_reference"]) if "drw" in name else "",
        }


TABLES = (ginsew, rivals, cater_students, cater_text, drw, innocents)
