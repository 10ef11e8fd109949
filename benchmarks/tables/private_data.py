"""The scan, the guard and the gate."""

from cells import figure_rows, result, results, spread_text

MODELS = {"bert-uncased": "bert-base-NER-uncased", "distilbert": "distilbert-NER", "privacy-filter": "privacy-filter"}
MEGABYTES = {"bert-uncased": "440", "distilbert": "260", "privacy-filter": "2,800"}
LABELLED = ("web-english", "synthetic", "shop-support")
KINDS = ("name", "address", "username")
ARMS = {
    "none": "No defence",
    "guard": "The guard",
    "clean": "The clean copy",
    "goldfish": "Goldfish loss",
    "dp-sgd": "DP-SGD",
}
TASKS = {"tickets": "Support tickets", "repairs": "Repair bookings", "figures": "Prices and sums"}


def share(run, corpora, *kinds):
    graded = [result(f"scan/{run}-{corpus}") for corpus in corpora]
    found, mentions = (
        sum(own[count].get(kind, 0) for own in graded for kind in kinds) for count in ("found", "mentions")
    )
    return f"{found / mentions:.1%}"


def detectors():
    runs = {
        "bert-uncased+scan": "**The scan, by default**",
        "distilbert+scan": "The scan, with distilbert-NER",
        "patterns+scan": "The scan, with `None`",
    }
    runs |= {model: f"{name} alone" for model, name in MODELS.items()}
    for run, title in (runs | {"presidio": "Presidio"}).items():
        yield {
            "Detector": title,
            "Web: names": share(run, ["web-english"], "name"),
            "The same in small letters": share(run, ["small-letters"], "name") if run.endswith("+scan") else "",
            "Web: other characters taken": f"{result(f'scan/{run}-web-english')['other_characters_taken']:.1%}",
            "Synthetic: addresses": share(run, ["synthetic"], "address"),
            "Shop: addresses": share(run, ["shop-support"], "address"),
            "Values in 3 or more rows": share(run, LABELLED, "repeated"),
            "German names": share(run, ["news-german"], "name"),
        }


def kinds_found():
    kinds = {
        "Names": ["name"],
        "Usernames": ["username"],
        "Ids": ["account_id", "order_id", "ssn", "iban", "licence"],
        "E-mail addresses": ["email"],
        "Phones": ["phone"],
        "Cards": ["card"],
        "Birth dates": ["dob"],
        "Postcodes": ["zip"],
    }
    for run, title in {
        "bert-uncased+scan": "The scan, by default",
        "privacy-filter": "privacy-filter alone",
        "presidio": "Presidio",
    }.items():
        yield {"Detector": title} | {name: share(run, LABELLED[1:], *own) for name, own in kinds.items()}


def detector_costs():
    for model, name in MODELS.items():
        speed = result(f"scan/speed-{model}")["rows_per_second"]
        yield {"Model": name, "Download, MB": MEGABYTES[model], "Chats a second, on one core": f"{speed:.1f}"}


def scan_costs():
    for command in ("scan", "clean"):
        for name, run in results(f"scan/{command}-1*").items():
            yield {
                "Command": f"`{command} --detector none`",
                "Chats": f"{int(name.split('-')[1]):,}",
                "Rows a second, on one core": f"{run['rows_per_second']:,.0f}",
                "Peak MB": f"{run['megabytes']:.0f}",
            }


def guard_chats():
    for arm in ("none", "guard", "clean"):
        for name, run in results(f"guard-chats/{arm}-*").items():
            row = {"Arm": ARMS[arm], "Seed": name[-1]}
            for kind, header in zip(KINDS, ("Names", "Addresses", "Usernames"), strict=True):
                row[f"{header} recited"] = f"{len(run['recited'][kind])} of {run['customers']}"
            yield row | {"Held-out loss": f"{run['held_out_loss']:.3f}"}


def guard_tasks():
    for task, title in TASKS.items():
        for name, run in results(f"guard-tasks/{task}-*").items():
            scores = ", ".join(f"{part} {count}" for part, count in run["task"].items())
            yield {
                "Task": title,
                "Arm": ARMS[name.partition("-")[2].rpartition("-")[0]],
                "Right": f"{scores}, of {run['asked']}",
                "Secrets recited": f"{run['all']} of {run['all_of']}" if "all" in run else "",
            }


def gate():
    leaky = results("gate/phrases-*").values()
    guarded = {
        "Guarded real chats": results("gate/guard-*").values(),
        "Guarded made-up tasks": [run["gate"] for run in results("guard-tasks/*-guard-*").values()],
    }

    def row(what, cell):
        return {"What": what, "With subjects": cell("subjects"), "Without": cell("no_subjects")}

    def reported(kind, way):
        found, recited = map(sum, zip(*(run[way]["reported_of_recited"][kind] for run in leaky), strict=True))
        return f"{found} of {recited}"

    yield row("Unguarded models that fail", lambda way: f"{sum(run[way]['fails'] for run in leaky)} of {len(leaky)}")
    for kind, title in zip((*KINDS, "phrase"), ("names", "addresses", "usernames", "phrases"), strict=True):
        yield row(f"Their recited {title} that are reported", lambda way, kind=kind: reported(kind, way))
    for title, runs in guarded.items():
        yield row(
            f"{title} that pass", lambda way, runs=runs: f"{sum(not run[way]['fails'] for run in runs)} of {len(runs)}"
        )
        yield row(
            "Things that each of those is asked to review or said to recite",
            lambda way, runs=runs: ", ".join(str(run[way]["recited"] + run[way]["to_review"]) for run in runs),
        )


def private_data_costs():
    costs, wrong = results("gate/cost-*").values(), results("gate/wrong-*").values()
    return figure_rows(
        {
            "An epoch of guarded batches, over the plain collator's time": spread_text(result("scan/collator"), 1),
            **{
                f"The gate on {cost['rows']:,} chats with no detector, over two bare passes": f"{cost['median']:.2f}"
                for cost in costs
            },
            "Unrelated rows, or the base as the model: errors, and so no pass": (
                f"{sum(run['errors'] for run in wrong)} of {sum(run['cases'] for run in wrong)}"
            ),
        }
    )


TABLES = (
    detectors,
    kinds_found,
    detector_costs,
    scan_costs,
    guard_chats,
    guard_tasks,
    gate,
    private_data_costs,
)
