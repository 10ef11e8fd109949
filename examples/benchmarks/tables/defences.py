"""The scan, and DEBAP beside other defences."""

from statistics import fmean

from cells import figure_rows, result, results, spread_text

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


def scan():
    chats = [*results("scan/tickets-*").values(), *results("scan/repairs-*").values()]
    found, planted, facts = (sum(run[count] for run in chats) for count in ("found", "planted", "company_facts"))
    prose, alarms, growth = (result(f"scan/{name}") for name in ("prose", "false-alarms", "growth"))
    share = f"{found:,} of {planted:,}"
    false_alarms = sum(kind["values"] for kind in alarms["found"])
    return figure_rows(
        {
            "Secrets found in the tickets and bookings, with a subject column and again without": share,
            "Company facts taken for secrets there": str(facts),
            'Secrets inside prose, after a label such as "Password of X:"': "{labelled} of {planted}".format(**prose),
            "The same with no label, where letters can pass for a word": "{bare} of {planted}".format(**prose),
            f"False alarms in {alarms['words']:,} words of WikiText-2": str(false_alarms),
            "Time of 20,000 rows, over that of 2,000": spread_text(growth["time"], 1),
            "Their memory, likewise": f"{growth['memory']:.1f}",
        }
    )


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


TABLES = (scan, defences, images)
