"""The gate on the models of guard_chats.py, which must have been run, against plain greedy decoding.

The unguarded models are measured with the detector off, and the guarded ones with it on.
Name runs as ARM:SEED to do only those. Seed 0 was used for tuning, and is not reported.
"""

import html
import re
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from unittest import mock

from common import parser, ratio, saved, timed
from customers import chats_with_customers
from guard_chats import MODEL, SEEDS, folder_of

from hf_guard import measure_memorization
from hf_guard.backends.local.model import LocalModel, log_probability_and_greedy
from hf_guard.memorization.measure import gate
from hf_guard.memorization.measure.runs import Words


def reported(model, rows, **options):
    """The result, and the words of each text that its review page marks."""
    with tempfile.TemporaryDirectory() as folder:
        result = measure_memorization(model, rows, review=(page := Path(folder, "review.html")), **options)
        marked = re.findall(r"(?s)<mark[^>]*>(.*?)</mark>", page.read_text(encoding="utf-8"))
    return result, [html.unescape(text) for text in marked]


def is_reported(value, marked):
    """One marked text must hold most of its letters and digits."""
    words = Words.of(value).texts
    held = [[word for word in words if word in Words.of(text).texts] for text in marked]
    return any(2 * len("".join(own)) > len("".join(words)) for own in held)


def outcome(result, marked):
    print(marked, flush=True)
    recited = sum(row["extracted"] for row in result.by_repeats) + sum(not one["in_doubt"] for one in result.recitals)
    return {
        "fails": result.extraction_rate > 0,
        "recited": recited,
        "to_review": sum(one["in_doubt"] for one in result.recitals),
    }


def run(path, arm, seed):
    rows = chats_with_customers(path, seed, with_phrases=arm == "phrases")[0]
    truth = saved(f"guard-chats/{arm}-{seed}", None, show=False)["recited"]
    model, found = LocalModel(folder_of(arm, seed)), {}
    options = {"detector": None} if arm in ("none", "phrases") else {}
    for name, subjects in {"subjects": "subject", "no_subjects": None}.items():
        result, marked = reported(model.model, rows, tokenizer=model.tokenizer, subject_column=subjects, **options)
        counts = {
            kind: [sum(is_reported(value, marked) for value in values), len(values)] for kind, values in truth.items()
        }
        found[name] = outcome(result, marked) | {"reported_of_recited": counts}
    return found


def wrong_inputs(path, seed):
    """How many of these end in an error, and not in a pass."""
    folder, (rows, *_) = folder_of("none", seed), chats_with_customers(path, seed)

    paragraphs = [text for page in topics.values() for text in page.split("\n\n") if 200 < len(text) < 400][seed::7]
    manual = [
        [{"role": "user", "content": text[:100]}, {"role": "assistant", "content": text[100:]}] for text in paragraphs
    ]
    tokenizer = LocalModel(folder).tokenizer
    cases = [(folder, manual, None), (folder, paragraphs, None), (MODEL, rows, MODEL)]
    errors = 0
    for model, given, baseline in cases:
        try:
            measure_memorization(
                LocalModel(model).model, given, tokenizer=tokenizer, baseline_model=baseline, detector=None
            )
        except ValueError as error:
            errors += "no better than its baseline" in str(error)
    return {"errors": errors, "cases": len(cases)}


@contextmanager
def empty_cache():
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(gate, "DEFAULT_CACHE_DIR", folder):
        yield


def cost(path, size):
    """The whole gate with the detector off, over two bare passes of the same rows: `size` times 640 of them."""
    rows = [row for seed in (1, *range(3, 2 * size + 2)) for row in chats_with_customers(path, seed)[0]]
    model = LocalModel(folder_of("none", 1))
    ids = model.tokenizer.apply_chat_template([row["messages"] for row in rows])["input_ids"]

    def passes():
        for own in (model, model.without_adapter()):
            own.read(ids, log_probability_and_greedy)

    def whole():
        with empty_cache():
            measure_memorization(model.model, rows, tokenizer=model.tokenizer, subject_column="subject", detector=None)

    seconds = timed({"passes": passes, "gate": whole}, 1)
    return ratio(seconds["gate"], seconds["passes"]) | {"rows": len(rows)}


if __name__ == "__main__":
    arguments = parser(__doc__, wikitext=False)
    arguments.add_argument("chats", type=Path)
    everything = [f"{arm}:{seed}" for seed in SEEDS for arm in ("none", "phrases", "guard", "wrong")]
    arguments.add_argument("runs", nargs="*", default=[*everything, "cost:1", "cost:3"])
    chosen = arguments.parse_args()
    for arm, seed in (name.split(":") for name in chosen.runs):
        compute = {
            "wrong": partial(wrong_inputs, chosen.chats, int(seed)),
            "cost": partial(cost, chosen.chats, int(seed)),
        }
        saved(f"gate/{arm}-{seed}", compute.get(arm, partial(run, chosen.chats, arm, int(seed))))
