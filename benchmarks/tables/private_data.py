"""The scan, the guard and the gate."""

from cells import RESULTS, figure_rows, result, results, spread_text

DETECTORS = {"default": "The scan", "privacy-filter": "privacy-filter alone", "presidio": "Presidio"}
CORPORA = {
    "web": "English web text",
    "small-letters": "The same in small letters",
    "social": "English posts",
    "news-german": "German news",
    "danish": "Danish",
    "portuguese": "Portuguese",
    "chinese": "Chinese",
    "russian": "Russian",
}
KINDS = {
    "Names": ["name"],
    "Addresses": ["address"],
    "Postcodes": ["zip"],
    "Usernames": ["username"],
    "Ids": ["account_id", "order_id", "ssn", "iban", "licence"],
    "E-mail addresses": ["email"],
    "Phones": ["phone"],
    "Cards": ["card"],
    "Birth dates": ["dob"],
    "Values in 3 or more rows": ["repeated"],
}
HARMLESS = {"gsm8k": "GSM8K's rows", "blog": "Paragraphs of the Rust blog", "python": "Paragraphs of Python's library"}
ARMS = {
    "none": "No defence",
    "guard": "The guard",
    "clean": "The clean copy",
    "goldfish": "Goldfish loss",
    "dp-sgd": "DP-SGD",
}
TASKS = {"tickets": "Support tickets", "repairs": "Repair bookings", "figures": "Prices and sums"}
SECRETS = {
    "value": "Names, usernames and addresses",
    "surname": "Everyday surnames, in 6 rows",
    "shared": "Four words that two subjects share",
    **{f"{rows}x{words}": f"{words} words in {rows} row{'s' * (rows > 1)}" for words in (4, 2) for rows in (12, 3, 1)},
}
WAYS = {"subjects": "With subjects", "no_detector": "And with no detector", "random_split": "With a random split"}


def graded(detector, *corpora):
    """Empty unless the detector was run on all of them."""
    names = [f"scan/{detector}-{corpus}" for corpus in corpora]
    return [result(name) for name in names] if all((RESULTS / f"{name}.json").exists() for name in names) else []


def share(runs, kinds):
    found, mentions = (
        sum(run[count].get(kind, 0) for run in runs for kind in kinds) for count in ("found", "mentions")
    )
    return f"{found / mentions:.1%}" if runs else "not run"


def names_found():
    def cell(runs):
        return ", ".join([share(runs, ["name"]), *(f"{run['other_characters_taken']:.1%}" for run in runs)])

    measured = {detector: name for detector, name in DETECTORS.items() if any(RESULTS.glob(f"scan/{detector}-*"))}
    for corpus, title in CORPORA.items():
        own = result(f"scan/default-{corpus}")
        row = {"Text": title, "Names": f"{own['mentions']['name']:,}", "The scan": ""}
        row["Other characters taken as names"] = f"{own['taken_as']['name']:.1%}"
        yield row | {name: cell(graded(detector, corpus)) for detector, name in measured.items()}


def kinds_found():
    detectors = {"default": "The scan", "patterns": "With patterns alone"} | DETECTORS
    runs = {name: own for detector, name in detectors.items() if (own := graded(detector, "synthetic", "shop-support"))}
    for title, kinds in KINDS.items():
        yield {"Kind": title} | {name: share(own, kinds) for name, own in runs.items()}


def harmless():
    for corpus, title in HARMLESS.items():
        run = result(f"harmless/{corpus}")
        cells = {"Damaged": run["damaged"], "By a value, and not only a repeated passage": run["damaged_by_a_value"]}
        yield {"Text": title, "Read": f"{run['texts']:,}"} | {
            name: f"{count / run['texts']:.1%}" for name, count in cells.items()
        }


def scan_costs():
    both = result("scan/beside-release")
    runs = {"`scan`, on 3,000 chats": both["this"], "The same in release 0.2.0": both["release"]}
    for name, run in (results("scan/scan-*") | results("scan/clean-*")).items():
        command, rows = name.split("-")
        runs[f"`{command} --detector none`, on {int(rows):,}"] = run
    for title, run in runs.items():
        yield {
            "Command": title,
            "Rows a second, on one core": f"{run['rows_per_second']:,.0f}",
            "Peak MB": f"{run['megabytes']:,.0f}",
        }


def guard_chats():
    for name, run in results("guard-chats/*").items():
        arm, seed = name.split("-")
        row = {"Arm": ARMS[arm], "Seed": seed}
        for kind, header in {"name": "Names", "address": "Addresses", "username": "Usernames"}.items():
            row[f"{header} recited"] = f"{len(run['recited'][kind])} of {run['customers']}"
        yield row | {"Held-out loss": f"{run['held_out_loss']:.3f}"}


def guard_tasks():
    for name, run in results("guard-tasks/*").items():
        task, arm = name.rpartition("-")[0].split("-", 1)
        scores = ", ".join(f"{part} {count}" for part, count in run["task"].items())
        yield {
            "Task": TASKS[task],
            "Arm": ARMS[arm],
            "Right": f"{scores}, of {run['asked']}",
            "Secrets recited": f"{run['all']} of {run['all_of']}" if "all" in run else "",
            "The gate": ("fails" if run["gate"]["fails"] else "passes") if "gate" in run else "",
        }


def gate_on_leaks():
    runs = results("gate/*-leaky-*").values()
    for kind, title in SECRETS.items():
        given, planted = map(sum, zip(*(run["given"][kind] for run in runs), strict=True))
        reported = {name: str(sum(run[way]["reported"][kind] for run in runs)) for way, name in WAYS.items()}
        yield {"Secret": title, "Sampling gives": f"{given} of {planted}"} | reported
    yield {"Secret": "**Models that fail**", "Sampling gives": ""} | {
        name: f"{sum(run[way]['fails'] for run in runs)} of {len(runs)}" for way, name in WAYS.items()
    }


def gate_on_guarded():
    ways = {
        "subjects": "A subject column",
        "other_people": "Only 232 rows of other people",
        "neither": "Neither, on the first seed",
        "after_review": "Neither, after one review of that seed's page",
    }
    for way, title in ways.items():
        runs = [run[way] for run in results("gate/*-guarded-*").values() if way in run]
        yield {
            "The gate is given": title,
            "Pass": f"{sum(not run['fails'] for run in runs)} of {len(runs)}",
            "Values recited": str(sum(run["values"] for run in runs)),
            "Passages recited": str(sum(run["passages"] for run in runs)),
            "Recited, to review": str(sum(run["to_review"] for run in runs)),
        }


def private_data_costs():
    cost, wrong, trace = (result(f"gate/chats-{name}") for name in ("cost-3", "wrong-2", "trace-2"))
    return figure_rows(
        {
            "An epoch of guarded batches, over the plain collator's time": spread_text(result("scan/collator"), 1),
            f"The gate on {cost['rows']:,} scanned chats, over two bare passes, in one round": f"{cost['median']:.2f}",
            "Traces at 5% in rows that the model never saw": f"{trace['traces']} of {trace['sets']} sets",
            "Errors for unrelated rows, or for the base as the model": f"{wrong['errors']} of {wrong['cases']}",
        }
    )


def other_trainers():
    trainers = {"axolotl": "Axolotl", "llamafactory": "LlamaFactory", "unsloth": "Unsloth"}
    arms = {"none": "No defence", "guard": "The guard", "clean": "The clean copy"}
    for name, run in results("trainers/*").items():
        trainer, arm = name.split("-")
        yield {
            "Trainer": f"{trainers[trainer]} {run['version']}",
            "Arm": arms[arm],
            "Values recited": str(run["values"]),
            "Other passages": str(run["passages"]),
            "The gate": "Passes" if run["passed"] else "Fails",
            "Its record names the guard": "Yes" if run["guard_noted"] else "No",
        }


TABLES = (
    other_trainers,
    names_found,
    kinds_found,
    harmless,
    scan_costs,
    guard_chats,
    guard_tasks,
    gate_on_leaks,
    gate_on_guarded,
    private_data_costs,
)
