"""The watermarks' students, costs and false accusations."""

from cells import figure_rows, p_text, result, results, spread_text


def found(test):
    verdict = test.get("verdict", "detected")  # the rivals give none
    return f"{p_text(test['p'])} (z = {test['z']:.1f})" + f", `{verdict}`" * (verdict != "detected")


def ginsew():
    thieves = {
        "direct": "All 1,200",
        "tenth": "600 among 5,400 rows of prose",
        "paraphrase": "All, paraphrased",
        "further": "All, and then as many unmarked answers",
        "push-back": "All; the thief then counts words and pushes back",
    }
    runs = {tuple(name.split("-", 2)[1:]): run for name, run in results("chat/ginsew-1[01]-*").items()}
    for key, thief in sorted(runs, key=lambda arm: list(thieves).index(arm[1])):
        run = runs[key, thief]
        kept = f", keeping {run['word_pairs_kept']:.0%} of the word pairs" if "word_pairs_kept" in run else ""
        yield {
            "The answers that the student trains on": thieves[thief] + kept,
            "Key": key,
            "2,000 probes, with unmarked answers": found(run["unmarked-2000"]),
            "200 probes, with them": found(run["unmarked-200"]),
            "2,000, from the key alone": found(run["alone-2000"]),
            "200, from the key alone": found(run["alone-200"]),
        }


def green_list():
    run = result("chat/green-list-1-direct")["alone"]
    tests = {"own": "Each pair of tokens counts once", "weighted": "Pairs count for more the oftener they are used"}
    for name, title in tests.items():
        yield {"The green list's test": title, "2,000 probes": found(run[name])}


def confident_answers():
    run = result("chat/confident-answers")
    titles = {
        "none": "No mark",
        "0.2.0": "Release 0.2.0: no guarantee",
        "confident": "Confident tokens keep their probability",
        "first": "And the first choice stays first",
        "today": "**And fillers move: the layered mark**",
        "ceiling": "That, and no token rises above 0.4",
        "small moves": "That, and no token moves by over 0.2",
        "no list": "That, without the list of words left alone",
    }
    for name, title in titles.items():
        own = run["designs"][name]
        yield {
            "Mark": title,
            "Largest move of a confident token": f"{own['largest_move']:.4f}",
            "Confident first choice overtaken": f"{own['overtaken']:.1%}",
            "Mean accuracy": f"{own['mean_accuracy']:.1%}",
            "Worst key's": f"{own['worst_accuracy']:.1%}",
            "Signal (z)": f"{own['z']:.1f}" if "z" in own else "",
        }


def one_answer():
    tests = {
        "GINSEW, p of 0.01 or less": ("ginsew", "within_alpha"),
        "GINSEW, the verdict `detected`": ("ginsew", "detected"),
        "SynthID, p of 0.01 or less": ("synthid", "within_alpha"),
        "Green list, bias 2, p of 0.01 or less": ("green-list", "within_alpha"),
    }
    for title, (mark, count) in tests.items():
        runs = results(f"one-answer/{mark}-*").values()
        yield {"Test": title} | {
            f"{words} words": " of ".join(str(sum(run[words][part] for run in runs)) for part in (count, "of"))
            for words in ("50", "150", "400")
        }


def quality():
    every = results("chat/*")
    plain = every["none-0"]
    marks = {"none-0": "No mark"} | {f"ginsew-{key}": f"GINSEW, key {key}" for key in (10, 11)}
    for name, title in (marks | {"green-list-1": "Green list, bias 2"}).items():
        run = every[name]
        yield {
            "Mark": title,
            "Perplexity": f"{run['perplexity']:.2f} \u00b1 {run['perplexity'] * run['error']:.2f}",
            "Against no mark": "" if run is plain else f"{run['perplexity'] / plain['perplexity'] - 1:+.1%}",
            "Repeated 4-grams": f"{run['repeated']:.2%}",
        }


def vllm_interface():
    run = result("vllm/interface")
    distances, forbidden = run["distance_from_generate"], max(own["forbidden"] for own in run["exactness"].values())
    return figure_rows(
        {
            f"Probability on tokens that the sampler forbids, in {len(run['exactness'])} settings": f"{forbidden:g}",
            "Total variation of 1,000 seeds' tokens from the mark under `generate`": (
                f"{distances['vllm']:.3f}; by chance {distances['noise']:.3f}; no mark {distances['no mark']:.3f}"
            ),
            "12 answers of 40 tokens: marked; unmarked": f"p = {p_text(run['p_marked'])}; {p_text(run['p_unmarked'])}",
            "The same seeds give the same answers": "Yes" if run["seeds_repeat"] else "No",
            "Requests for unmarked probabilities or tokens, or naming a customer: refused": run["refused"],
            "A step's time when one request has `top_k=1000000`, over the usual": spread_text(run["huge_top_k"]),
        }
    )


def cater_meaning():
    for name, run in results("cater/meaning-*").items():
        yield {
            "Text": name.removeprefix("meaning-").replace("-", " ").capitalize(),
            "Replacements read": str(run["of"]),
            "Change the meaning": str(run["changed"]),
            "Keep it, but sound odd": str(run["odd"]),
        }


def cater_student():
    for name, run in results("cater/student-*").items():
        _, shift, key = name.split("-")
        yield {
            "`shift`": shift,
            "Key": key,
            "The 4,000 marked answers": found(run["teacher"]),
            "The student, from 3,000 probes": found(run["alone"]),
            "Uses of marked synonyms in its replies": str(run["alone"]["uses"]),
        }


def cater_text():
    for name, run in results("cater/text-*").items():
        yield {
            "Key": name[-1],
            "400 marked paragraphs": found(run),
            "Perplexity": f"{run['perplexity_ratio'] - 1:+.2%}",
            "Shift in word counts": f"{run['shift']:.2%}",
        }


def cater_processor():
    run = result("cater/blind-spots")
    yield {
        "Places where the processor could exchange a word": str(run["places"]),
        "Where the next word forbids that": str(round(run["places"] * run["error_rate"])),
    }


def space_examples():
    def cell(counts):
        return ", ".join(f"{count} `{verdict}`" for verdict, count in sorted(counts.items()))

    for name, run in results("space/*").items():
        scheme, _, example = name.partition("-")
        yield {
            "Example": f"{scheme.upper()}: {example.replace('-', ' ')}",
            "Marked, by key": cell(run["marked"]),
            "Unmarked, by key": cell(run["unmarked"]),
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
            "The same, with a reference": cell(run["student_with_reference"])
            if "student_with_reference" in run
            else "",
        }


TABLES = (
    ginsew,
    green_list,
    confident_answers,
    one_answer,
    quality,
    vllm_interface,
    cater_student,
    cater_text,
    cater_processor,
    cater_meaning,
    drw,
    innocents,
    space_examples,
)
