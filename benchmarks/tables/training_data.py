"""Membership scores and verdicts."""

from collections import Counter

from cells import figure_rows, p_text, result, results

MISMATCHES = {
    "everyday among literary": "Everyday among literary",
    "everyday among encyclopedia": "Everyday among WikiText-2",
    "dialogue among narration": "Dialogue among narration",
    "repetitive among narration": "Repetitive among narration",
    "narration among german": "Narration among German",
    "german among literary": "German among literary",
    "household among formal": "Stock phrases among formal",
}
DRIFT_ARMS = {
    "pythia": "pythia-70m",
    "pythia-2": "pythia-70m, `max_passages=2`",
    "distilgpt2": "distilgpt2",
    "distilgpt2-2": "distilgpt2, `max_passages=2`",
    "pythia-over-distilgpt2": "pythia-70m, with distilgpt2 as reference",
    "tuned-over-pythia": "pythia-70m after training on earlier texts, with its base",
}


def accused(*counts):
    return f"{sum(own.get('detected', 0) for own in counts) / sum(sum(own.values()) for own in counts):.1%}"


def ranked_high(counts):
    return f"{1 - counts.get('low_rank', 0) / sum(counts.values()):.1%}"


def drift():
    for arm, title in DRIFT_ARMS.items():
        runs = {name: result(f"drift/{name.split()[0].lower()}-{arm}") for name in ("Rust blog", "Go blog", "PEPs")}
        yield {"Model": title} | {name: f"{run['lead']:+.2f} (AUC {run['auc']:.2f})" for name, run in runs.items()}


def placebos():
    sizes = {"one_document": "One among 19", "small_sets": "5 among 10", "sets": "20 among 20"}
    for arm, title in DRIFT_ARMS.items():
        run = result(f"drift/peps-{arm}")
        yield {"Model": title} | {
            name: f"{accused(run[size])} ({ranked_high(run[size])})" for size, name in sizes.items()
        }


def known_texts():
    run = result("large/known")
    for truth, title in {"seen": "Yes", "later": "No"}.items():
        for name, own in run[truth].items():
            yield {
                "Text": name.partition(":")[0],
                "Older than its data": title,
                "Place among 20": str(own["rank"]),
                "Share recited": f"{own['recited']:.0%}",
                "Headline": own["headline"],
            }


def large_model_costs():
    run = result("large/memory")
    yield from figure_rows(
        {
            "Time on WikiMIA, over that of the authors' script, with loading": f"{result('large/wikimia')['time']:.2f}",
            "The weights' file": f"{run['file_gigabytes']:.2f} GB",
            "Peak memory of `hf-guard audit` on 600 words of GPL-3": f"{run['peak_gigabytes']:.2f} GB",
            "Its CPU seconds": f"{run['cpu_seconds']:.0f}",
        }
    )


def ez_mia():
    runs = results("audits/ez-[1-9]").values()
    for arm, title in {"whole": "The whole model", "lora": "LoRA"}.items():
        for method in ("trimmed_reference", "ez_mia"):
            yield {
                "Trained": title,
                "Method": f"`{method}`",
                "AUC, by seed": ", ".join(f"{run[arm][method]['auc']:.3f}" for run in runs),
                "Found at 0.05": ", ".join(f"{run[arm][method]['found']:.0%}" for run in runs),
            }


def one_article():
    runs = results("audits/one-[1-9]").values()
    for arm, title in {"alone": "`min_k_prob`", "with_the_base": "`trimmed_reference`, with the base"}.items():
        for controls in ("held_back", "found"):
            own = [run[f"{arm}-{controls}"] for run in runs]
            yield {
                "Method": title,
                "Controls": controls.replace("_", " ").capitalize(),
                "Seen articles found, by seed": ", ".join(accused(run["seen"]) for run in own),
                "Unseen articles accused": accused(*(run["unseen"] for run in own)),
                "Unseen sets of 30 accused": accused(*(run["unseen_sets"] for run in own)),
            }


def lora_sets():
    for name, run in results("audits/lora-*").items():
        yield {
            "Seed": name[-1],
            "AUC": f"{run['auc']:.2f}",
            "p-value": p_text(run["p"]),
            "Verdict": f"`{run['verdict']}`",
        }


def planted_lines():
    runs = results("audits/planted-*").values()
    tests = {
        "alone": "Alone",
        "with the base as reference": "With the base as reference",
        "the base": "The base itself",
    }
    for planting in ("8 x 1", "16 x 1", "16 x 2"):
        cells = {title: ", ".join(p_text(run[planting][test]) for run in runs) for test, title in tests.items()}
        yield {"Lines, and copies of each": planting} | cells


def easy_text():
    arms = [arm for run in results("audits/easy-[1-3]").values() for arm in run.values()]

    def cell(kind, texts):
        counts = sum((Counter(arm[kind][texts]) for arm in arms), Counter())
        return f"{counts['detected']} of {counts.total()} ({counts.total() - counts['low_rank']})"

    for kind, title in MISMATCHES.items():
        sets = [arm[kind][name] for arm in arms for name in ("as_a_set", "long_texts_as_a_set")]
        yield {
            "Texts": title,
            "Sentences": cell(kind, "sentences"),
            "200 words": cell(kind, "long_texts"),
            "Either, as a set": f"{sets.count('detected')} of {len(sets)}",
        }


def wikimia():
    def auc(own):
        return "{:.4f} ({:.2f} to {:.2f})".format(own["auc"], *own["auc_interval"])

    methods = result("large/wikimia")["methods"]
    for method, own in methods.items():
        theirs = {"Their script's": f"{own['their_auc']:.4f}", "Largest difference": f"{own['largest_difference']:.5f}"}
        yield {"Score": f"`{method}`", "AUC": auc(own)} | theirs
    without_model = {"Score": "Word counts, with no model", "AUC": auc(methods["loss"]["model_free_baseline"])}
    yield without_model | dict.fromkeys(theirs, "")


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
    run = result("large/decop")
    yield {
        "Passages": str(run["passages"]),
        "Task check": f"{run['task_accuracy']:.0%}",
        "Accuracy, famous / new PEPs": f"{run['accuracy_seen']:.2f} / {run['accuracy_unseen']:.2f}",
        "AUC": "{:.2f} ({:.2f} to {:.2f})".format(run["auc"], *run["auc_interval"]),
    }


TABLES = (drift, placebos, one_article, lora_sets, ez_mia, planted_lines, easy_text, booktection)
TABLES += (known_texts, wikimia, large_model_costs, decop_live)
