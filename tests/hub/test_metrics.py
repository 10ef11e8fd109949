import json
import subprocess
import sys
import sysconfig
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import evaluate
import numpy as np
import pytest
import tiny
import torch
import transformers
from loopback import serving
from suspects import shuffling

from hf_guard import score_decop, score_membership

TEXTS = tiny.paragraphs()[:12]
LABELS = [1, 0, 0] * 4
PARAPHRASES = [[f"{word} {text[:40]}" for word in ("Not", "Nor", "Never")] for text in TEXTS]


def auc_by_counting(scores, labels):
    seen, unseen = ([s for s, label in zip(scores, labels, strict=True) if label == own] for own in (1, 0))
    return pytest.approx(np.mean([(a > b) + (a == b) / 2 for a in seen for b in unseen]))


def test_min_k_prob(model_folder, tmp_path):
    metric = evaluate.load("hf_guard/min_k_prob", cache_dir=tmp_path)
    found = metric.compute(predictions=TEXTS, model=model_folder, k=0.3)
    assert found["scores"] == score_membership(model_folder, TEXTS, k=0.3)["min_k_prob"]
    assert found["mean_score"] == pytest.approx(sum(found["scores"]) / 12)
    metric.add(prediction=TEXTS[0])
    metric.add_batch(predictions=TEXTS[1:])
    labels = [int(score > found["mean_score"]) for score in found["scores"]]
    assert metric.compute(model_id=model_folder, k=0.3, labels=labels)["auc"] == 1
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize("name", ["references", "labels"])
def test_labels_come_with_the_batches(model, tokenizer, name):
    metric = evaluate.load("hf_guard/min_k_prob")
    metric.add(prediction=TEXTS[0], **{name[:-1]: LABELS[0]})
    metric.add_batch(predictions=np.array(TEXTS[1:3]), **{name: torch.tensor(LABELS[1:3])})
    metric.add_batch(predictions=TEXTS[3:9], **{name: np.array(LABELS[3:9], dtype=bool)})
    found = metric.compute(predictions=TEXTS[9:], **{name: LABELS[9:]}, model=model, tokenizer=tokenizer)
    assert found["auc"] == auc_by_counting(score_membership(model, TEXTS, tokenizer=tokenizer)["min_k_prob"], LABELS)
    assert list(metric.compute(predictions=TEXTS, model=model, tokenizer=tokenizer)) == ["scores", "mean_score"]


def test_a_batch_with_no_labels_among_labelled_ones_is_refused():
    metric = evaluate.load("hf_guard/min_k_prob")
    metric.add_batch(predictions=TEXTS[:9], references=LABELS[:9])
    with pytest.raises(ValueError, match="3 of 12 texts came with no label"):
        metric.compute(predictions=TEXTS[9:], model="no/such-model")


@pytest.mark.parametrize("way", ["compute", "add_batch", "add"])
def test_the_two_metrics_combine(tokenizer, way):
    texts = [text[:40] for text in TEXTS[:3]]
    columns = {"predictions": texts, "references": LABELS[:3], "paraphrases": PARAPHRASES[:3]}
    options = {"model": tiny.model(positions=512), "tokenizer": tokenizer, "k": 0.5, "permutations": 4}
    both = evaluate.combine(["hf_guard/min_k_prob", "hf_guard/de_cop"])
    if way == "add_batch":
        both.add_batch(**columns)
    if way == "add":
        for text, label, paraphrases in zip(*columns.values(), strict=True):
            both.add(text, label, paraphrases=paraphrases)
    found = both.compute(**options, **columns if way == "compute" else {})
    model = options["model"]
    assert found["min_k_prob_scores"] == score_membership(model, texts, tokenizer=tokenizer, k=0.5)["min_k_prob"]
    quiz = score_decop(model, texts, PARAPHRASES[:3], tokenizer=tokenizer, permutations=4)
    assert found["de_cop_scores"] == quiz.scores
    assert found["de_cop_auc"] == auc_by_counting(quiz.scores, LABELS[:3])


def test_a_combination_takes_labels_and_needs_no_paraphrases(tokenizer):
    texts, both = [text[:60] for text in TEXTS[:3]], evaluate.combine(["hf_guard/min_k_prob", "hf_guard/de_cop"])
    both.add(texts[0], label=LABELS[0])
    both.add_batch(texts[1:], labels=LABELS[1:3])
    found = both.compute(model=tiny.model(positions=512), tokenizer=tokenizer, paraphraser=shuffling, permutations=4)
    assert found["min_k_prob_auc"] == auc_by_counting(found["min_k_prob_scores"], LABELS[:3])
    assert len(found["paraphrases"]) == 3


def test_processes_pool_their_texts_and_labels(tmp_path, model, tokenizer):
    pytest.importorskip("evaluate", "0.4.6", reason="in 0.4.1, its own lock between processes fails")
    shared = {"num_process": 2, "cache_dir": tmp_path, "model": model, "tokenizer": tokenizer}
    metrics = [evaluate.load("hf_guard/min_k_prob", process_id=rank, **shared) for rank in range(2)]

    def compute(rank):
        own = slice(6 * rank, 6 * rank + 6)
        return metrics[rank].compute(predictions=TEXTS[own], references=LABELS[own])

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(compute, range(2))
    assert (len(first["scores"]), second) == (12, None)
    assert first["auc"] == auc_by_counting(first["scores"], LABELS)


def test_options_given_to_load_set_combined_metrics_apart(tokenizer):
    models = {"old": tiny.model(), "new": tiny.model(seed=1)}
    metrics = {
        name: evaluate.load("hf_guard/min_k_prob", model=own, tokenizer=tokenizer) for name, own in models.items()
    }
    found = evaluate.combine(metrics).compute(predictions=TEXTS)
    for name, own in models.items():
        assert found[f"{name}_scores"] == score_membership(own, TEXTS, tokenizer=tokenizer)["min_k_prob"]


def test_pipelines_several_methods_and_a_batch_size(tokenizer):
    models, methods, sizes = [tiny.model(), tiny.model(seed=1)], ["loss", "zlib", "reference"], []
    texts = [text[:60] for text in TEXTS]
    expected = score_membership(models[0], texts, tokenizer=tokenizer, methods=methods, reference_model=models[1])
    for model in models:
        model.register_forward_pre_hook(lambda _, __, inputs: sizes.append(len(inputs["input_ids"])), with_kwargs=True)
    own, other = (
        transformers.pipeline("text-generation", model, tokenizer=tokenizer, device="cpu") for model in models
    )
    found = evaluate.load("hf_guard/min_k_prob").compute(
        predictions=texts, references=LABELS, model=own, reference_model=other, method=methods, batch_size=2
    )
    assert max(sizes) == 2
    for method, scores in expected.items():
        assert found[f"{method}_scores"] == pytest.approx(scores, abs=1e-4)
        assert found[f"{method}_auc"] == auc_by_counting(scores, LABELS)


def test_a_single_token_or_an_empty_text_has_no_score(model, tokenizer):
    metric = evaluate.load("hf_guard/min_k_prob", model=model, tokenizer=tokenizer)
    found = metric.compute(predictions=["a", *TEXTS, ""], references=[1, *LABELS, 0])
    expected = score_membership(model, TEXTS, tokenizer=tokenizer)["min_k_prob"]
    assert found["scores"] == [None, *expected, None]
    assert (found["mean_score"], found["auc"]) == (pytest.approx(np.mean(expected)), auc_by_counting(expected, LABELS))
    assert "No score for 2 of 14 texts, such as predictions[0]" in found["caveats"][0]
    with pytest.raises(ValueError, match="No text has a score"):
        metric.compute(predictions=["a", "b"])


def test_nor_does_it_stop_the_score_command(run, model_folder):
    Path("texts.txt").write_text("\n".join([TEXTS[0], "a", TEXTS[1]]))
    assert "No score for 1 of 3" in run("score", "texts.txt", "--model", model_folder, "-o", "scores.jsonl")
    rows = map(json.loads, Path("scores.jsonl").read_text().splitlines())
    assert [row["min_k_prob"] is None for row in rows] == [False, True, False]


@pytest.mark.slow
def test_trainer_logs_its_figures_and_picks_a_checkpoint_by_them(tmp_path, model, tokenizer):
    metric = evaluate.load("hf_guard/min_k_prob", model=model, tokenizer=tokenizer, scalars_only=True)
    every_step = {"eval_strategy": "steps", "save_strategy": "steps", "eval_steps": 1, "save_steps": 1}
    trainer = transformers.Trainer(
        model,
        tiny.arguments(tmp_path, max_steps=2, metric_for_best_model="auc", **every_step),
        train_dataset=tiny.token_rows(8),
        eval_dataset=tiny.token_rows(4),
        compute_metrics=lambda _: metric.compute(predictions=TEXTS, references=LABELS),
    )
    with pytest.warns(UserWarning, match="takes 100 unseen texts"):
        trainer.train()
    logged = [row for row in trainer.state.log_history if "eval_auc" in row]
    assert all(isinstance(value, int | float) for row in logged for value in row.values())
    assert {"eval_mean_score", "eval_auc_low", "eval_auc_high", "eval_model_free_auc"} <= set(logged[-1])
    scores = score_membership(model, TEXTS, tokenizer=tokenizer)["min_k_prob"]
    assert logged[-1]["eval_auc"] == auc_by_counting(scores, LABELS)
    assert trainer.state.best_metric == max(row["eval_auc"] for row in logged)


def test_de_cop_writes_the_paraphrases_that_it_is_not_given():
    def writing_and_answering(prompts):
        if not prompts[0].startswith("Rewrite"):
            return ["A"] * len(prompts)
        return ["I cannot do that." if TEXTS[1] in prompt else shuffling([prompt])[0] for prompt in prompts]

    metric = evaluate.load("hf_guard/de_cop")
    found = metric.compute(predictions=TEXTS[:3], model=writing_and_answering, title=["One", "Two", "Three"])
    assert found["scores"] == [0.25, None, 0.25]
    assert [options and len(options) for options in found["paraphrases"]] == [3, None, 3]
    found = metric.compute(predictions=TEXTS[:3], model=lambda prompts: ["A"] * len(prompts), paraphraser=shuffling)
    assert found["scores"] == [0.25] * 3


def test_de_cop_says_how_to_get_paraphrases_that_the_model_cannot_write(model_folder):
    for model in (model_folder, lambda prompts: ["A"] * len(prompts)):
        with pytest.raises(ValueError, match="Pass paraphraser="):
            evaluate.load("hf_guard/de_cop").compute(predictions=TEXTS[:1], model=model)
    with pytest.raises(ValueError, match=r"hf_guard\.paraphrase writes them"):
        score_decop(model_folder, TEXTS, None)


def test_de_cop():
    found = evaluate.load("hf_guard/de_cop").compute(
        predictions=["One."], paraphrases=[["Two.", "Three.", "Four."]], model=lambda prompts: ["A"] * len(prompts)
    )
    assert (found["scores"], found["can_do_task"]) == ([0.25], False)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"predictions": "A bare string."}, "a list is needed"),
        ({"predictions": ["Fine.", 3]}, r"predictions\[1\] is int"),
        ({"predictions": TEXTS, "references": TEXTS}, "1 for seen"),
        ({"predictions": TEXTS, "references": [0, 1] * 6, "labels": [0, 1] * 6}, "Pass one of them"),
        ({"predictions": TEXTS, "labels": torch.ones(12, 3)}, "1 for seen"),
        ({"predictions": TEXTS, "labels": [0, 1] * 7}, "one of each"),
        ({"predictions": TEXTS, "batch_size": 0}, "batch_size"),
        ({"predictions": TEXTS, "methods": ["loss"]}, "no option .methods.*k, method"),
        ({"predictions": TEXTS, "method": ["loss", "best"]}, "must be one of"),
        ({}, "no text to score"),
        ({"predictions": TEXTS, "labels": [1, 0]}, "one of each"),
        ({"predictions": TEXTS, "model": None}, "model="),
    ],
)
def test_bad_input_is_refused_before_the_model_loads(inputs, message):
    with pytest.raises((TypeError, ValueError), match=message):
        evaluate.load("hf_guard/min_k_prob").compute(**{"model": "no/such-model"} | inputs)


def test_each_metric_has_its_own_help():
    metrics = [evaluate.load(f"hf_guard/{name}") for name in ("min_k_prob", "de_cop", "min_k_prob")]
    assert ["paraphrases" in metric.inputs_description for metric in metrics] == [False, True, False]


@pytest.mark.slow
@pytest.mark.parametrize(
    "imports", ["import hf_guard; from evaluate import load", "from evaluate import load; import hf_guard"]
)
def test_our_names_never_reach_the_hub_and_others_do(imports, tmp_path):
    program = f"""{imports}
assert load("hf_guard/min_k_prob").name == "min_k_prob"
for name in ("hf_guard/unknown", "someone/other"):
    try:
        load(name)
    except FileNotFoundError:
        continue
    raise SystemExit(name)
"""
    with serving(lambda _: (404, {})) as (url, requests):
        environment = {"HF_ENDPOINT": url, "HF_HOME": str(tmp_path), "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
        subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment, check=True)
    assert {request.path.split("/")[2] for request in requests if "/spaces/" in request.path} == {"someone"}


@pytest.mark.slow
def test_the_start_up_hook_is_opt_in(run, tmp_path, monkeypatch):
    assert not list(Path(sysconfig.get_path("purelib")).glob("hf_guard_metrics.pth"))
    venv.create(tmp_path / "env")
    (site,) = tmp_path.glob("env/lib/python*/site-packages")
    monkeypatch.setattr(sysconfig, "get_path", lambda _: site)

    def starts_with_us(**environment):
        command = [tmp_path / "env/bin/python", "-c", "import sys; print('hf_guard' in sys.modules)"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert not done.stderr
        return done.stdout == "True\n"

    run("metrics", "install")
    assert starts_with_us(PYTHONPATH=str(tiny.ROOT))
    assert not starts_with_us()
    run("metrics", "uninstall")
    assert not starts_with_us(PYTHONPATH=str(tiny.ROOT))
