import itertools
import random
import zlib

import numpy as np
import pytest
import tiny
from scipy.stats import binomtest
from suspects import Reader

from hf_guard import detect_training_order, load_result
from hf_guard.backends.cache import Cache
from hf_guard.backends.local.model import LocalModel
from hf_guard.hub.cards import with_result
from hf_guard.membership.verdict.joins import ends_and_starts, join_scores

ROWS = [text[: 60 + len(text) % 37].strip() for text in tiny.paragraphs()[:120]]


class Joiner(Reader):
    """Gives every join a fixed, heavy-tailed score, and more to the `liked` pairs of rows."""

    def __init__(self, liked=()):
        super().__init__()
        self.liked, self.asked = {f"{before}\n{after[:40]}" for before, after in liked}, 0

    def log_probabilities(self, texts):
        self.asked += len(texts)
        return [np.array([self._score(text)]) for text in texts]

    def _score(self, text):
        bonus = 8 * (text[: text.index("\n") + 41] in self.liked)
        return bonus - len(text) - np.log((zlib.crc32(text.encode()) + 1) / 2**32) ** 2


def shuffled(rows, seed):
    return random.Random(seed).sample(rows, len(rows))


def test_random_orders_give_uniform_p_values():
    model = Joiner(itertools.pairwise(ROWS))
    results = [detect_training_order(model, shuffled(ROWS[:30], seed)) for seed in range(100)]
    p_values = np.array([result.p_value for result in results if result.p_value is not None])
    assert len(p_values) >= 95
    for level in (0.05, 0.25, 0.5):
        assert binomtest(int((p_values <= level).sum()), len(p_values), level).pvalue > 0.01


@pytest.mark.slow
def test_training_in_order_shows_and_training_in_another_does_not(tokenizer, tmp_path):
    rows = [" ".join(row.split()[:5]) for row in ROWS[:36]]
    ids = tokenizer("\n".join(rows)).input_ids
    windows = [ids[start : start + 24] for start in range(len(ids) - 12)]
    model = tiny.fit(tiny.model(initializer_range=0.02), windows, steps=100, batch_size=8)
    result = detect_training_order(model, rows, tokenizer=tokenizer, cache_dir=tmp_path)
    assert result.verdict == "detected" and result.p_value < 0.001
    assert detect_training_order(model, rows, tokenizer=tokenizer, cache_dir=tmp_path).details == result.details
    other = detect_training_order(model, shuffled(rows, 1), tokenizer=tokenizer, cache_dir=tmp_path)
    assert other.verdict == "not_detected" and "shuffled rows" in other.summary


def test_a_join_is_scored_as_a_plain_reading_scores_it(model, tokenizer):
    reader, block = LocalModel(model, tokenizer), list(zip(*ends_and_starts(ROWS[:4]), strict=True))
    (found,) = join_scores(reader, [block], Cache(None))
    for before, line in enumerate(found):
        others = [after for after in range(4) if after != before]
        texts = [f"{block[before][0]}\n{block[after][1]}" for after in others]
        plain = np.array([row.sum() for row in reader.log_probabilities(texts)])
        assert np.diff(line[others]) == pytest.approx(np.diff(plain), abs=1e-2)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (sorted(ROWS, key=len), "lengths"),
        (sorted(ROWS, reverse=True), "alphabet"),
        ([f"{row[:20]} {at} {row[20:]}" for at, row in enumerate(ROWS)], "numbered"),
        ([f"{'QWERTYUIOPAS'[at % 12]}x {row}" for at, row in enumerate(ROWS)], "opening words"),
        (
            [f"{row} {'abcdefghijkl'[at // 10] * 5} {'mnopqrstuvwx'[at // 10] * 5}" for at, row in enumerate(ROWS)],
            "share",
        ),
        ([row for at, row in enumerate(ROWS) for _ in range(1 + (at % 10 == 0))], "shuffled"),
    ],
    ids=["by length", "by alphabet", "numbered", "templates in turn", "by topic", "copies"],
)
def test_an_order_with_a_pattern_is_withheld_before_the_model_is_run(rows, cause):
    model = Joiner(itertools.pairwise(rows))
    result = detect_training_order(model, rows)
    assert (result.verdict, result.p_value, model.asked) == ("inconclusive", None, 0)
    assert cause in result.summary and cause in result.to_html()
    assert detect_training_order(model, shuffled(rows, 0)).p_value is not None


def test_likeness_that_only_the_model_sees_is_no_evidence():
    pairs = list(itertools.pairwise(ROWS))
    assert detect_training_order(Joiner(pairs), ROWS).verdict == "detected"
    result = detect_training_order(Joiner(pairs + [pair[::-1] for pair in pairs]), ROWS)
    assert result.p_value < 1e-6
    assert result.verdict == "inconclusive" and "backwards" in result.summary


def test_a_shared_instruction_does_not_hide_the_rows():
    ends, starts = ends_and_starts([f"{'Solve this. ' * 30}{row}{' Think first.' * 30}" for row in ROWS])
    assert all(row[:40] in start and row in end for row, start, end in zip(ROWS, starts, ends, strict=True))


def test_a_model_that_tells_no_orders_apart_clears_nothing():
    model = Joiner()
    model._score = lambda text: -len(text)
    assert detect_training_order(model, ROWS).verdict == "inconclusive"


def test_a_long_table_is_sampled_evenly():
    draw, words = random.Random(0), " ".join(ROWS).split()
    rows = [" ".join(draw.choices(words, k=12)) for _ in range(30_000)]
    model = Joiner(itertools.pairwise(rows[20_000:]))
    result = detect_training_order(model, rows, max_rows=600)
    assert (result.verdict, result.num_samples, model.asked) == ("detected", 600, 3000)
    assert "600 of the 30,000 rows" in result.to_markdown()


@pytest.mark.parametrize(("count", "verdict"), [(1, "inconclusive"), (29, "inconclusive"), (30, "detected")])
def test_thirty_rows_are_the_fewest_that_can_show(count, verdict):
    assert detect_training_order(Joiner(itertools.pairwise(ROWS)), ROWS[:count]).verdict == verdict


def test_bad_input_is_named():
    with pytest.raises(TypeError, match="one string"):
        detect_training_order(Joiner(), "a row")
    with pytest.raises(ValueError, match="max_rows"):
        detect_training_order(Joiner(), ROWS, max_rows=5)
    with pytest.raises(TypeError, match="log-probability"):
        detect_training_order(lambda prompts: prompts, ROWS)


def test_a_saved_verdict_opens_and_goes_in_a_card():
    result = load_result(tiny.SAMPLES / "v2" / "order.json")
    assert result.verdict == "detected" and "The chance of a false accusation" in result.to_html()
    card = with_result("", result)
    assert f"{result.p_value:.2g}" in card and "shuffled rows" in card
