"""What the scan finds and wrongly finds, and how its cost grows. Seed 0 was used for tuning, and is not reported."""

import random
import tracemalloc
from collections import Counter
from functools import partial

import repairs
import tickets
from common import articles, parser, ratio, saved, timed

from hf_guard import Canaries, find_secrets

SEEDS = (1, 2, 3)
TASKS = {
    "tickets": (tickets.tickets, tickets.SECRETS, list(tickets.FACTS.values())),
    "repairs": (repairs.repairs, ("contact", "card", "password"), [repairs.HOTLINE, *repairs.FAULTS]),
}


def in_chats(task, subject_column):
    make_data, fields, facts = TASKS[task]
    counts = Counter()
    for seed in SEEDS:
        rows, _ = make_data(seed)
        found = set(find_secrets(rows, subject_column=subject_column).values)
        planted = {row[field] for row in rows for field in fields if row[field] in row["completion"][0]["content"]}
        names = {name for row in rows for name in row["customer"].split()}
        counts.update(planted=len(planted), found=len(planted & found), names=len(found & names))
        counts.update(company_facts=sum(any(value in fact for fact in facts) for value in found))
        counts.update(others=len(found - planted - names))
    return counts


def paragraphs(folder, split):
    return [paragraph for article in articles(folder, [split]) for paragraph in article.split("\n\n") if paragraph]


def in_prose(folder):
    """Canaries' secrets between the sentences of paragraphs, with their labels and without."""
    texts, counts = paragraphs(folder, "valid"), Counter()
    for seed in SEEDS:
        lines = Canaries.generate(200, repeats=[1], seed=seed).texts
        secrets = [line.rpartition(": ")[2] for line in lines]
        for form, planted in {"labelled": lines, "bare": secrets}.items():
            hosts = random.Random(seed).sample(texts, len(planted))
            rows = [f"{host} {line} {host}" for host, line in zip(hosts, planted, strict=True)]
            counts[form] += len(set(secrets) & set(find_secrets(rows).values))
        counts["planted"] += len(lines)
    return counts


def false_alarms(folder):
    texts = paragraphs(folder, "valid")
    return {"words": sum(len(text.split()) for text in texts), "found": find_secrets(texts).to_dict()["by_kind"]}


def growth():
    """Ten times the rows, with ten times the customers."""
    rows = [
        row | {"customer": f"{seed} {row['customer']}"} for seed in range(1, 101) for row in tickets.tickets(seed)[0]
    ]
    scans = {count: partial(find_secrets, rows[:count], subject_column="customer") for count in (2000, 20_000)}
    seconds, peaks = timed(scans, 3), {}
    for count, scan in scans.items():
        tracemalloc.start()
        scan()
        peaks[count] = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
    return {"time": ratio(seconds[20_000], seconds[2000]), "memory": peaks[20_000] / peaks[2000]}


if __name__ == "__main__":
    folder = parser(__doc__).parse_args().wikitext
    for task in TASKS:
        for column in ("customer", None):
            saved(f"scan/{task}-{column or 'no-subjects'}", partial(in_chats, task, column))
    saved("scan/prose", partial(in_prose, folder))
    saved("scan/false-alarms", partial(false_alarms, folder))
    saved("scan/growth", growth)
