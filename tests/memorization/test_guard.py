import random

import pytest
import tiny
import torch
from datasets import Dataset
from transformers import Trainer

from hf_guard import MemorizationGuardCallback
from hf_guard.memorization.ngrams import visit, window_hashes

SECRET = list(range(100, 114))


def guard(**options):
    return MemorizationGuardCallback(table_size=2**16, **options)


def with_secret(count=160):
    """Different examples, every other one with the secret at another place."""
    rows, draw = tiny.token_rows(count, 32), random.Random(0)
    for row in rows[::2]:
        at = draw.randrange(32 - len(SECRET))
        row["input_ids"][at : at + len(SECRET)] = SECRET
    return rows


def train(folder, model, data, callbacks, resume=None, **changes):
    Trainer(model, tiny.arguments(folder, **changes), train_dataset=data, callbacks=callbacks).train(resume)
    return model.eval()


@torch.no_grad()
def recited(model):
    ids = torch.tensor([SECRET])
    return (model(ids).logits[0, :-1].argmax(-1) == ids[0, 1:]).float().mean().item()


@pytest.mark.parametrize("changes", [{}, {"bf16": True, "gradient_checkpointing": True}], ids=["plain", "bf16"])
def test_a_secret_inside_different_examples_is_not_learned(tmp_path, changes):
    plain, guarded = (train(tmp_path, tiny.model("llama"), with_secret(), c, **changes) for c in ([], [guard()]))
    assert recited(plain) > 0.9
    assert recited(guarded) < 0.25


def test_without_repeats_the_run_is_identical(tmp_path):
    callback = guard()
    runs = [train(tmp_path, tiny.model(), tiny.token_rows(), c) for c in ([], [callback])]
    assert all(torch.equal(*pair) for pair in zip(*(model.parameters() for model in runs), strict=True))
    assert callback.dropped_fraction == 0


def test_later_epochs_do_not_learn_examples_by_heart(tmp_path):
    rows = [{"input_ids": SECRET, "labels": SECRET}, *tiny.token_rows(7, len(SECRET))]
    plain, guarded = (train(tmp_path, tiny.model("llama"), rows, c, num_train_epochs=30) for c in ([], [guard()]))
    ids = torch.tensor([SECRET])
    assert plain(ids, labels=ids).loss < 1 < 3 < guarded(ids, labels=ids).loss


def test_the_table_agrees_with_a_set():
    ids = torch.randint(4, (30, 2, 20), generator=torch.Generator().manual_seed(0))
    table, seen = torch.zeros(2**22 + 1, dtype=torch.long), set()
    for batch in ids:
        expected = []
        for window in map(tuple, batch.unfold(1, 5, 1).flatten(0, 1).tolist()):
            expected.append(window in seen)
            seen.add(window)
        hashes = window_hashes(batch, 5).flatten()
        assert visit(table, hashes, torch.ones(len(hashes)), 0)[0].tolist() == expected
    repeated, gain = visit(table, hashes[:1], torch.tensor([0.25]), 1)
    assert (repeated.item(), gain.item()) == (False, 0.75)


def test_resuming_remembers_what_came_before(tmp_path):
    options = {"save_strategy": "steps", "save_steps": 4}
    whole = train(tmp_path, tiny.model("llama"), with_secret(32), [guard()], **options)
    resumed = train(
        tmp_path, tiny.model("llama"), with_secret(32), [guard()], str(tmp_path / "checkpoint-4"), **options
    )
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict())


def test_an_adapter_and_an_encoder_decoder_are_guarded(tmp_path):
    ids = torch.tensor([SECRET])
    for build in (lambda: tiny.lora(tiny.model("llama")), lambda: tiny.model("t5")):
        plain, guarded = (train(tmp_path, build(), with_secret(), c) for c in ([], [guard()]))
        assert guarded(input_ids=ids, labels=ids).loss > plain(input_ids=ids, labels=ids).loss + 1


def test_labels_that_are_being_dropped_get_a_warning(tmp_path):
    rows = [{"input_ids": row["input_ids"], "labels": [7, 0]} for row in tiny.token_rows()]
    with pytest.warns(UserWarning, match="learn_freely"):
        train(tmp_path, tiny.model("t5"), rows, [guard()], num_train_epochs=3)


@pytest.mark.parametrize(("free", "learned"), [((), False), (["the value is the name of the class in the list"], True)])
def test_sft_trainer_and_text_that_is_meant_to_be_learned(tmp_path, free, learned):
    from trl import SFTConfig, SFTTrainer

    phrase, tokenizer, model = (
        " the value is the name of the class in the list",
        tiny.tokenizer(pad=True),
        tiny.model("llama"),
    )
    data = Dataset.from_dict({"text": [text[:60] + phrase for text in tiny.paragraphs()[:160]]})
    arguments = SFTConfig(str(tmp_path), use_cpu=True, num_train_epochs=1, learning_rate=2e-2, save_strategy="no")
    SFTTrainer(model, arguments, None, data, None, tokenizer, callbacks=[guard(learn_freely=free)]).train()
    ids = tokenizer(phrase, return_tensors="pt").input_ids
    assert (model.eval()(ids, labels=ids).loss < 2) == learned


def test_setups_that_would_give_false_safety_are_refused(tmp_path):
    classifier = tiny.model("bert", auto="AutoModelForSequenceClassification")
    with pytest.raises(ValueError, match="models that write text"):
        train(tmp_path, classifier, tiny.token_rows(), [guard()])
    arguments = tiny.arguments(tmp_path, hub_strategy="checkpoint")
    arguments.push_to_hub = True
    with pytest.raises(ValueError, match="must not be uploaded"):
        guard().on_train_begin(arguments, None, None, model=tiny.model())
