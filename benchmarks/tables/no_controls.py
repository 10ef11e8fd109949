"""Evidence that needs no unseen documents: recital, and a published order."""

from cells import figure_rows, p_text, result


def recital_search():
    figures = {}
    for name, lines in (("wrapped", "wrapped at 72 characters"), ("plain", "with a line to each paragraph")):
        run = result(f"recital/cost-{name}")
        what = f"Cost on {run['words']:,} words {lines}, over scoring them once"
        figures[what] = f"{run['seconds'] / run['scoring_seconds']:.2f}"
    gpl = result("recital/gpl")
    figures["Spans of GPL-3 that the exhaustive search finds"] = str(gpl["release_spans"])
    figures["Of those, missed"] = str(gpl["missed"])
    figures["CPU seconds on GPL-3, and those of the exhaustive search"] = (
        f"{gpl['seconds']:.0f} and {gpl['release_seconds']:.0f}"
    )
    return figure_rows(figures)


def recital_of_unseen_text():
    kinds = {"posts": "openings of posts from after 2020", "gsm8k": "GSM8K rows", "lists": "lists and repeated lines"}
    for name, what in kinds.items():
        run = result(f"recital/unseen-{name}")
        yield {
            "Text that the model cannot have seen": f"{run['texts']} {what}",
            "With enough prose": str(run["tested"]),
            "Recitable spans": f"{run['recitable']} of {run['spans']:,}",
            "Most new words in a run of them": str(run["most_new_words"]),
            "Texts with recited prose": str(run["texts_with_prose"]),
        }


def order_after_training():
    for test in result("order/trained")["tests"]:
        yield {
            "Passes": str(test["passes"]),
            "p-value": p_text(test["p"]),
            "Against the order backwards": p_text(test["backwards_p"]),
            "Verdict": test["verdict"].replace("_", " ").capitalize(),
        }


def order_of_unseen_rows():
    for name, run in result("order/unseen").items():
        yield {
            "Order of unseen rows": name.capitalize(),
            "Draws": f"{run['draws']:,}",
            "Withheld": f"{run['withheld'] / run['draws']:.1%}",
            "p at most 0.05": f"{run['p_within_alpha'] / run['draws']:.1%}",
            "Accused": f"{run['accused'] / run['draws']:.1%}",
            "Withheld, with 300 rows": f"{run['withheld_of_300']} of {run['draws_of_300']}",
        }


TABLES = (recital_search, recital_of_unseen_text, order_after_training, order_of_unseen_rows)
