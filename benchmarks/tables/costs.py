"""The time that the processors and callbacks take, on a CPU and on each GPU that was measured."""

from cells import results, spread_text


def by_machine(benchmark):
    runs = {name.removesuffix(f"-{benchmark}"): run for name, run in results(f"overhead/*-{benchmark}").items()}
    return {"One CPU core" if name == "cpu" else name: runs[name] for name in sorted(runs, key=str.lower)}


def step():
    settings = {
        "ginsew": "Top-k 50",
        "ginsew, top-p": "With top-p 0.9",
        "ginsew, top-p without top-k": "Top-p with no top-k",
    }
    for name, title in settings.items():
        cells = {machine: spread_text(run[name]["times_as_fast"], 1) for machine, run in by_machine("step").items()}
        yield {"Sampling": title} | cells


def training():
    for name, title in {"guard": "The guard", "debap": "DEBAP", "first": "None, as a second run"}.items():
        cells = {machine: spread_text(run[name]["fifths"], 3) for machine, run in by_machine("training").items()}
        yield {"Callback": title} | cells


TABLES = (step, training)
