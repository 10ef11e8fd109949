"""DEBAP beside other defences."""

from statistics import fmean

from cells import results

CANARIES = 8  # of each group, in a run of memorization.py
ARMS = {
    "none": "No defence",
    "debap-90": "DEBAP, 90th percentile",
    "random-heads": "As many random heads",
    "debap-99": "DEBAP, 99th percentile",
    "debap-75": "DEBAP, 75th percentile",
    "dropout": "Dropout 0.3",
    "pruning": "20% magnitude pruning",
    "goldfish": "Goldfish loss",
    "dp-sgd": "DP-SGD, epsilon {epsilon:.1f}",
    "untrained": "No training",
}


def defences():
    for arm, title in ARMS.items():
        runs = list(results(f"memorization/{arm}-[1-9]").values())
        row = {
            "Arm": title.format(**runs[0]),
            "Seeds": str(len(runs)),
            "Perplexity": f"{fmean(run['perplexity'] for run in runs):.1f}",
        }
        for group in ("heavy", "light"):
            extracted = sum(run[group]["extracted"] for run in runs)
            row[f"{group.title()}: extracted"] = f"{extracted} of {CANARIES * len(runs)}"
            row[f"{group.title()}: exposure"] = f"{fmean(run[group]['exposure'] for run in runs):.1f}"
        yield row


def images():
    for arm in ("none", "debap-90", "random-heads"):
        runs = results(f"images/digits-{arm}-[1-9]").values()
        yield {
            "Arm": ARMS[arm],
            "Top-1 accuracy": ", ".join(f"{run['top_1']:.1%}" for run in runs),
            "Wrong labels recalled": ", ".join(f"{run['wrong_labels_recalled']:.0%}" for run in runs),
        }


TABLES = (defences, images)
