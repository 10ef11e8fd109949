"""Models of over a billion parameters, on a CPU.

wikimia ROWS SCRIPT    WikiMIA's length32.jsonl on pythia-1.4b, by us and by run.py of zjysteven/mink-plus-plus
memory TEXT            the peak memory of `hf-guard audit` on the first 600 words of a text, such as GPL-3
known LICENCES PEPS    pythia-1.4b's verdicts on texts that it trained on, and on texts from after its data ends
decop PEPS             DE-COP on SmolLM2-1.7B-Instruct, with famous PEPs and new ones, as of their commit ba4deeb79

LICENCES is the folder docs of aboutcode-org/scancode-licensedb, and PEPS the folder peps of python/peps.
"""

import contextlib
import json
import os
import random
import re
import runpy
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from audits import quick
from common import QUICK, RESULTS, clock, parser, saved
from huggingface_hub import hf_hub_download
from sklearn.metrics import roc_curve
from transformers import AutoModelForCausalLM

from hf_guard import detect_training_data, evaluate_membership, load_result, score_decop, score_membership
from hf_guard.files import digest
from hf_guard.membership.passages import spread
from hf_guard.membership.verdict.copies import copies
from hf_guard.prose import sentence_spans
from hf_guard.report.contents import pages_of
from hf_guard.stats import roc_figures

PYTHIA, SMOLLM = "EleutherAI/pythia-1.4b", "HuggingFaceTB/SmolLM2-1.7B-Instruct"
THEIR_NAMES = {"loss": "loss", "zlib": "zlib", "min_k_prob": "mink_0.2", "min_k_plus_plus": "mink++_0.2"}
COMMON_LICENCES = ("Apache-2.0", "GPL-3.0", "MPL-2.0", "GFDL-1.3")
FAMOUS_PEPS = (8, 257, 333, 484, 343, 440, 492, 498, 557, 572)
CONTROLS, WORDS, PASSAGES = 19, 400, 4
# A process starts with its parent's peak memory, so a small one stands between.
MEASURE = """import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=2).pid, 0)
print(status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)"""


def first_words(text, count):
    return "".join(re.findall(r"\s*\S+", text)[:count])


def their_scores(script, rows):
    """The script runs unchanged. It is given the rows, and float32, which was the default when it was written."""
    in_float32, curve = partial(AutoModelForCausalLM.from_pretrained, dtype=torch.float32), mock.Mock(wraps=roc_curve)
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        mock.patch("sys.argv", [script.name, "--model", PYTHIA]),
        mock.patch("datasets.load_dataset", return_value=rows),
        mock.patch("sklearn.metrics.roc_curve", curve),
        mock.patch.object(AutoModelForCausalLM, "from_pretrained", in_float32),
    ):
        names = runpy.run_path(str(script))["results"]["method"]
    scores = {name: call.args[1] for name, call in zip(names, curve.call_args_list, strict=True)}
    return {ours: scores[theirs] for ours, theirs in THEIR_NAMES.items()}


def wikimia(path, script):
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    texts, labels = [row["input"] for row in rows], [row["label"] for row in rows]

    def timed_scores(score):
        start = clock()
        return {"scores": score(), "seconds": clock() - start}

    arms = {
        "ours": partial(score_membership, PYTHIA, texts, methods=list(THEIR_NAMES)),
        "theirs": partial(their_scores, script.resolve(), rows),
    }
    ours, theirs = (saved(f"answers/wikimia-{name}", partial(timed_scores, arms[name]), show=False) for name in arms)
    methods = {
        name: evaluate_membership(own, labels, texts=texts)
        | {
            "their_auc": roc_figures(theirs["scores"][name], labels)["auc"],
            "largest_difference": np.abs(np.subtract(own, theirs["scores"][name])).max() / np.std(own),
        }
        for name, own in ours["scores"].items()
    }
    return {"methods": methods, "time": ours["seconds"] / theirs["seconds"]}


def memory(path):
    command = [sys.executable, "-m", "hf_guard.cli", "audit", "text.txt", "--model", PYTHIA, "--json", "result.json"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "text.txt").write_text(first_words(path.read_text(encoding="utf-8"), 600), encoding="utf-8")
        environment = os.environ | {"HF_GUARD_CACHE": folder}
        printed = subprocess.check_output([sys.executable, "-c", MEASURE, *command], cwd=folder, env=environment)
        status, seconds, kibibytes = map(float, printed.split())
        assert status == 0
        recital, _ = load_result(Path(folder, "result.json"))
    return {
        "file_gigabytes": Path(hf_hub_download(PYTHIA, "model.safetensors")).stat().st_size / 1e9,
        "peak_gigabytes": kibibytes * 1024 / 1e9,
        "cpu_seconds": seconds,
        "recited": recital.recited_fraction,
    }


def licences(folder):
    """The starts of the common ones, and of those that mention a year and none before 2022, without copies."""
    texts = {p.stem: p.read_text(encoding="utf-8").partition("\n---\n")[2] for p in sorted(folder.glob("*.LICENSE"))}
    later = [
        name
        for name, text in texts.items()
        if 2022 <= min(map(int, re.findall(r"\b(?:19|20)\d\d\b", text)), default=0) <= 2026 and len(text.split()) > 1000
    ]
    texts = {name: first_words(text, WORDS) for name, text in texts.items()}
    common = {name: texts[name.lower()] for name in COMMON_LICENCES}
    repeats = {second - len(common) for _, second in copies([*common.values(), *(texts[name] for name in later)])}
    return common, {name: texts[name] for at, name in enumerate(later) if at not in repeats}


def peps(folder):
    """The famous ones, and those of 2025 and 2026, by their titles and without their headers."""
    famous, later = {}, {}
    for path in sorted(folder.glob("pep-*.rst")):
        header, _, text = path.read_text(encoding="utf-8").partition("\n\n")
        number, name = int(path.stem[4:]), f"PEP {int(path.stem[4:])}: {re.search('Title: (.*)', header)[1]}"
        famous[number] = name, text
        if re.search(r"\nCreated: .*202[56]", header) and len(text.split()) > 1000:
            later[name] = text
    return dict(famous[number] for number in FAMOUS_PEPS), later


def verdict(text, controls):
    result = detect_training_data(quick(PYTHIA), text, unseen_documents=controls, cache_dir=RESULTS / "answers")
    return {
        "verdict": result.verdict,
        "headline": pages_of(result)[0].answer,
        "rank": 1 + sum(score >= result.statistic for score in result.details["unseen_scores"]),
        "recited": result.details.get("recited_fraction", 0),
    }


def known(licence_folder, pep_folder):
    """The first 400 words of four old texts of each kind and of four later ones, among 19 other later ones."""
    found = {"seen": {}, "later": {}}
    for old, later in (licences(licence_folder), peps(pep_folder)):
        texts = {name: first_words(text, WORDS) for name, text in (old | later).items()}
        drawn = random.Random(1).sample(list(later), CONTROLS + 4)
        controls = {name: texts[name] for name in drawn[4:]}
        for truth, names in {"seen": list(old)[:4], "later": drawn[:4]}.items():
            for name in names:
                run = partial(verdict, texts[name], controls)
                found[truth][name] = saved(f"answers/known-{name.partition(':')[0]}", run)
    return found


def plain_sentences(text):
    flat = [" ".join(paragraph.split()) for paragraph in text.split("\n\n")]
    sentences = (one[start:end].strip() for one in flat for start, end in sentence_spans(one))
    return [one for one in sentences if re.fullmatch(r"[A-Z][a-zA-Z,' -]+\.", one) and 15 <= len(one.split()) <= 25]


def passages(folder):
    """The famous PEPs' titles, and each passage with its title."""
    famous, later = peps(folder)
    sentences = {name: plain_sentences(text) for name, text in (famous | later).items()}
    new = random.Random(1).sample([name for name in later if len(sentences[name]) >= 3 * PASSAGES], len(famous))
    return list(famous), {text: name for name in [*famous, *new] for text in spread(sentences[name], PASSAGES)}


def decop(folder):
    famous, title_of = passages(folder)
    lines = Path(__file__).with_name("pep_paraphrases.txt").read_text(encoding="utf-8").splitlines()
    written = {key: own for key, *own in (line.split(" | ") for line in lines if not line.startswith("#"))}
    texts, titles = list(title_of), list(title_of.values())
    others, options = [written[digest([text])[:6]] for text in texts], dict.fromkeys(titles)
    model = AutoModelForCausalLM.from_pretrained(SMOLLM, dtype=QUICK)
    result = score_decop(model, texts, others, title=titles, permutations=4, cache_dir=RESULTS / "answers")
    means = [np.mean([s for s, title in zip(result.scores, titles, strict=True) if title == name]) for name in options]
    return roc_figures(means, [name in famous for name in options]) | {
        "passages": len(texts),
        "accuracy_seen": np.mean(means[: len(famous)]),
        "accuracy_unseen": np.mean(means[len(famous) :]),
        "task_accuracy": result.task_accuracy,
    }


if __name__ == "__main__":
    benchmarks = {run.__name__: run for run in (wikimia, memory, known, decop)}
    arguments = parser(__doc__, wikitext=False)
    arguments.add_argument("benchmark", choices=benchmarks)
    arguments.add_argument("paths", type=Path, nargs="+")
    chosen = arguments.parse_args()
    saved(f"large/{chosen.benchmark}", partial(benchmarks[chosen.benchmark], *chosen.paths))
