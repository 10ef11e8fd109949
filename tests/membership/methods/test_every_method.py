"""What every method must do. A token score is tested once it is imported; a quiz needs a case in `QUIZZED`."""

import random
import re
from functools import cache

import numpy as np
import pytest
import tiny
from suspects import SEEN, UNSEEN, remembering, shuffling, trained_model

from hf_guard import detect_training_data, score_membership
from hf_guard.backends.abilities import GivesLogits
from hf_guard.backends.cache import Cache
from hf_guard.backends.function import FunctionModel
from hf_guard.membership.measuring import Document, Excerpting, Measurer
from hf_guard.membership.methods import METHODS, QUIZZES, TOKEN_SCORES
from hf_guard.membership.scorer import Scorer, choose_methods

DOCUMENTS = [SEEN, *UNSEEN[:19]]
NAMED = [text.lower().replace(" the ", f" the Zork{chr(97 + row)} ") for row, text in enumerate(DOCUMENTS)]


def reciting(prompts):
    return [SEEN.partition(prompt.rpartition("\n\n")[2])[2] or "No idea." for prompt in prompts]


# A model that knows the first document alone, the documents, and the method's options.
QUIZZED = {
    "completion": (reciting, DOCUMENTS, {"prefix_tokens": 32}),
    "de_cop": (remembering, DOCUMENTS, {"paraphraser": shuffling, "passage_length": 64, "permutations": 4}),
    "name_cloze": (lambda prompts: ["Zorka"] * len(prompts), NAMED, {}),
}


@cache
def case(method):
    if method in QUIZZES:
        return QUIZZED[method]
    return trained_model(), DOCUMENTS, {"reference_model": tiny.model()} if METHODS[method].has_reference else {}


def audit(method, *, model=None, suspect=0, change=str):
    random.seed(0)
    knowing, documents, options = case(method)
    others = documents[:suspect] + documents[suspect + 1 :]
    options = {"unseen_documents": others, "method": method, "extraction": False} | options
    return detect_training_data(model or knowing, change(documents[suspect]), **options)


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_only_the_known_document_is_detected_and_its_score_depends_on_neither_role_nor_line_wraps(method):
    seen, unseen = audit(method, change=lambda text: re.sub(r"(.{50,}?) ", "\\1\n", text)), audit(method, suspect=7)
    assert unseen.details["unseen_scores"][0] == pytest.approx(seen.statistic)
    assert (seen.verdict, seen.p_value, seen.num_samples, seen.method) == ("detected", 0.05, 19, method)
    assert unseen.verdict != "detected"
    if method in QUIZZES:
        assert seen.statistic == 1


@pytest.mark.slow
@pytest.mark.parametrize("method", QUIZZES)
def test_refusals_give_no_verdict(method):
    result = audit(method, model=lambda prompts: ["I'm sorry, but I can't help with that."] * len(prompts))
    assert (result.verdict, "no usable answer" in result.summary) == ("inconclusive", True)


@pytest.fixture(scope="module")
def together():
    return score_membership(trained_model(), DOCUMENTS[:3], methods=list(TOKEN_SCORES), reference_model=tiny.model())


@pytest.mark.slow
@pytest.mark.parametrize("method", TOKEN_SCORES)
def test_a_score_is_the_same_alone_and_beside_the_others(method, together):
    model, texts, options = case(method)
    alone = score_membership(model, texts[1:2], methods=[method], **options)
    assert alone[method] == pytest.approx(together[method][1:2], 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_it_says_what_was_read_and_what_the_score_is(method):
    model, texts, options = case(method)
    documents = [Document(str(row), text) for row, text in enumerate(texts[:3])]
    scorer = Scorer(model, None, choose_methods([method], METHODS, **options))
    found = scorer.measure(Measurer(documents, Excerpting(64, 2), Cache(None)))[method]
    for document, read, score in zip(documents, found.read, found.scores, strict=True):
        assert all(passage.text in document.text for passage in read)
        assert np.mean([passage.score for passage in read]) == pytest.approx(score)
    assert vars(METHODS[method])["in_plain_words"]


class ScoringOnly(FunctionModel):
    """Has no logits, like a server."""

    def __init__(self, local):
        super().__init__(list)
        self.log_probabilities, self.check_scorable = local.log_probabilities, local.check_scorable


@pytest.mark.slow
@pytest.mark.parametrize("method", TOKEN_SCORES)
def test_a_model_needs_only_what_the_method_names(method):
    model, texts, _ = case(method)
    options = {"methods": [method], "reference_model": model if METHODS[method].has_reference else None}
    with pytest.raises(TypeError, match=rf"'{method}' needs the log.*function list does not give.*de_cop"):
        score_membership(list, texts[:2], **options)
    if METHODS[method].needs is GivesLogits:
        with pytest.raises(TypeError, match="logits of the whole vocabulary"):
            score_membership(ScoringOnly(model), texts[:2], **options)
    else:
        found, expected = (score_membership(m, texts[:2], **options)[method] for m in (ScoringOnly(model), model))
        np.testing.assert_array_equal(found, expected)
