"""Membership scores and verdicts."""

from cells import result, results

MISMATCHES = {
    "everyday among literary": "Everyday among literary",
    "everyday among encyclopedia": "Everyday among WikiText-2",
    "dialogue among narration": "Dialogue among narration",
    "repetitive among narration": "Repetitive among narration",
    "narration among german": "Narration among German",
    "german among literary": "German among literary",
    "household among formal": "Stock phrases among formal",
}


def easy_text():
    runs = results("audits/easy-[1-3]").values()

    def cell(arm, kind):
        accused, first = (sum(run[arm][kind][count] for run in runs) for count in ("accused", "ranked_first"))
        return f"{accused} ({first})"

    for kind, title in MISMATCHES.items():
        sets = [arm[kind]["as_a_set"] for run in runs for arm in run.values()]
        yield {
            "Sentences": title,
            "Min-K%": cell("alone", kind),
            "With distilgpt2 as reference": cell("with distilgpt2", kind),
            "Accused as a set of 20": f"{sets.count('detected')} of {len(sets)}",
        }


def wikimia():
    run = result("membership/wikimia")
    scores = {f"`{method}`": own for method, own in run.items()}
    for title, own in (scores | {"Word counts, with no model": run["loss"]["model_free_baseline"]}).items():
        yield {"Score": title, "AUC": "{:.3f} ({:.2f} to {:.2f})".format(own["auc"], *own["auc_interval"])}


def booktection():
    models = {"chatgpt": "ChatGPT", "claude_2_1": "Claude 2.1", "llama2_70b": "LLaMA-2 70B", "mistral_7b": "Mistral 7B"}
    for name, title in models.items():
        run = result(f"membership/booktection-{name}")
        yield {
            "Model": title,
            "Accuracy, suspect / unseen books": f"{run['accuracy_suspect']:.3f} / {run['accuracy_unseen']:.3f}",
            "AUC": f"{run['auc']:.3f}",
            "With 4 rotations": f"{run['auc_4_rotations']:.3f}",
            "Suspect books found by rank at 0.05": f"{run['found_by_rank']:.0%}",
            "Of 60 unseen books, accused by a test against 25%": str(run["unseen_accused_against_chance"]),
        }


def decop_live():
    run = result("membership/decop-live")
    yield {
        "Model": run["model"],
        "Task check": f"{run['task_accuracy']:.0%}",
        "Accuracy, suspect / unseen papers": f"{run['accuracy_seen']:.2f} / {run['accuracy_unseen']:.2f}",
        "AUC": "{:.2f} ({:.2f} to {:.2f})".format(run["auc"], *run["auc_interval"]),
    }


TABLES = (easy_text, wikimia, booktection, decop_live)
