"""How far does drift alone put earlier texts ahead of later ones, and does the audit accuse them?

Each corpus gives a placebo pair: texts of 2021 and 2022, and texts of 2024 and later. No model here saw either side, as
their data ends by 2020. The two blogs set the margin in verdict/drift.py. The PEPs did not, and are the test.
"""

import dataclasses
import random
from collections import Counter
from functools import partial
from pathlib import Path

import dated
import numpy as np
from audits import Pool, Remembering, in_bfloat16, one_pass, quick
from common import load, parser, saved
from scipy.stats import iqr

from hf_guard.membership.measuring import Excerpting, Measurement, ScoredPassage
from hf_guard.membership.passages import token_ends
from hf_guard.membership.verdict import word_frequency
from hf_guard.stats import share_above

MODELS = {"pythia": "EleutherAI/pythia-70m", "distilgpt2": "distilbert/distilgpt2"}
EARLIER, LATER, TRAINED = (2021, 2022), (2024, 2025, 2026), (2018, 2019)
MOST_EARLIER, MOST_LATER, TRAINING_ROWS, DRAWS = 30, 34, 30, 2000
SIZES = {"one_document": (1, 19), "small_sets": (5, 10), "sets": (20, 20)}  # suspects and controls
# The model, its reference and `max_passages`. "tuned" is pythia after one pass over that corpus's texts of TRAINED.
ARMS = {
    "pythia": ("pythia", None, 30),
    "pythia-2": ("pythia", None, 2),
    "distilgpt2": ("distilgpt2", None, 30),
    "distilgpt2-2": ("distilgpt2", None, 2),
    "pythia-over-distilgpt2": ("pythia", "distilgpt2", 2),
    "tuned-over-pythia": ("tuned", "pythia", 2),
}


def tuned(corpus):
    base, tokenizer = load(MODELS["pythia"])
    ids = tokenizer(" ".join(text for year in TRAINED for text in corpus[year]), verbose=False).input_ids
    rows = random.Random(0).sample([ids[start : start + 256] for start in range(0, len(ids) - 256, 256)], TRAINING_ROWS)
    return Remembering(in_bfloat16(one_pass(base, rows, 0)), tokenizer)


def starts(corpus, years, most, tokens):
    """Of texts that are long enough. With one length, a text has one score whatever it is drawn with."""
    texts = [text for year in years for text in corpus[year] if len(token_ends(text)) > tokens]
    return [text[: token_ends(text)[tokens]] for text in random.Random(0).sample(texts, min(most, len(texts)))]


def scored(name, corpus, texts, arm):
    """The scores are saved, so that a change to the verdict needs no model."""

    def compute():
        suspect, reference, most = ARMS[arm]
        model = tuned(corpus) if suspect == "tuned" else quick(MODELS[suspect])
        pool = Pool.scored(texts, model, reference and quick(MODELS[reference]), most)
        return {"scores": pool.measured.scores, "excerpting": dataclasses.asdict(pool.excerpting)}

    found = saved(f"answers/drift-{name}-{arm}", compute, show=False)
    pool = Pool(texts, None, Excerpting(**found["excerpting"]))
    excerpts = pool.excerpting.excerpts(pool.documents)
    read = [[ScoredPassage(text, score) for text in own] for own, score in zip(excerpts, found["scores"], strict=True)]
    facts = {"frequency_scores": word_frequency.scores(excerpts), "has_reference": bool(ARMS[arm][1]), "read": read}
    pool.measured = Measurement(found["scores"], len(excerpts[0]), **facts)
    return pool


def run(name, corpus, arm, tokens):
    earlier, later = starts(corpus, EARLIER, MOST_EARLIER, tokens), starts(corpus, LATER, MOST_LATER, tokens)
    pool, size = scored(name, corpus, earlier + later, arm), len(earlier)
    own, others = np.array(pool.measured.scores[:size]), np.array(pool.measured.scores[size:])
    result = {
        "documents": [size, len(later)],
        "passages": pool.measured.passages,
        "auc": share_above(own, others),
        # A few outliers inflate the standard deviation, and a draw of controls may lack them. So this one ignores them.
        "lead": np.median(own[:, None] - others) / iqr(others, scale="normal"),
    }
    draw, suspects, controls = random.Random(0), range(size), range(size, size + len(later))
    for kind, counts in SIZES.items() if name == "peps" else ():
        drawn = ((draw.sample(suspects, counts[0]), draw.sample(controls, counts[1])) for _ in range(DRAWS))
        result[kind] = Counter(pool.verdict(*trial) for trial in drawn)
    return result


if __name__ == "__main__":
    arguments = parser(__doc__, wikitext=False)
    for name, read in {"rust": dated.rust_blog, "go": dated.go_blog, "peps": dated.peps}.items():
        arguments.add_argument(f"--{name}", type=lambda path, read=read: read(Path(path)), help=read.__doc__)
    for name, corpus in vars(arguments.parse_args()).items():
        for arm in ARMS if corpus else ():
            saved(f"drift/{name}-{arm}", partial(run, name, corpus, arm, 1536 if name == "peps" else 768))
