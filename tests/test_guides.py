"""Each guide's commands and code, in order, on two-layer models."""

import csv
import json
import random
import re
import shlex
import shutil
from pathlib import Path

import docx
import pytest
import tiny
import torch

from hf_guard import load_result

CHAT_TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}{{ 'assistant:' if add_generation_prompt }}"
)


def steps(guide):
    """Its blocks of Python and its commands. `vllm serve` is left to tests/watermark."""
    text = (tiny.ROOT / "docs" / "guides" / f"{guide}.md").read_text(encoding="utf-8")
    return [step for step in re.findall(r"(?s)```(?:python|sh)\n(.*?)```", text) if "vllm serve" not in step]


@pytest.fixture
def follow(run, capsys):
    def take(step, status=0):
        if step.startswith("hf-guard"):
            return run(*shlex.split(step)[1:], status=status)
        exec(step, {})
        return "".join(capsys.readouterr())

    return take


def save(folder, trained_on=(), steps=60, spread=0.02):
    model, tokenizer = tiny.model(positions=1024, initializer_range=spread), tiny.tokenizer()
    tokenizer.chat_template = CHAT_TEMPLATE
    if trained_on:
        tiny.fit(model, tokenizer(list(trained_on)).input_ids, steps=steps)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def write_manuscripts(documents):
    manuscript = docx.Document()
    for paragraph in documents[0]:
        manuscript.add_paragraph(paragraph)
    manuscript.save("manuscript.docx")
    Path("unseen").mkdir()
    for number, paragraphs in enumerate(documents[1:], 1):
        Path(f"unseen/draft-{number}.txt").write_text("\n\n".join(paragraphs), encoding="utf-8")


def write_questions(published, held_out):
    for name, texts in {"questions.csv": published, "held-out.csv": held_out}.items():
        with Path(name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([["question"], *([text] for text in texts)])


def write_chats():
    draw, rows = random.Random(0), []
    for customer in range(6):
        answer = f"It takes 17 days. We will call you on {draw.randint(200, 989)}-555-{draw.randint(1000, 9999)}."
        for _ in range(8):
            question = f"Where is my refund for the {['lamp', 'desk', 'sofa', 'bed', 'rug', 'mat'][customer]}?"
            turns = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
            rows.append({"customer": f"c{customer}", "messages": turns})
    Path("chats.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    return rows


@pytest.mark.slow
def test_author(follow):
    sentences = [text.split(". ")[0] + "." for text in tiny.paragraphs() if ". " in text[40:]]
    documents = [sentences[:40], *(sentences[start : start + 8] for start in range(40, 192, 8))]
    write_manuscripts(documents)
    save("base")
    save("suspect", documents[0])
    with_controls, alone, plant, by_planted_lines = steps("author")
    audit = follow(with_controls)
    assert "Detected. The document scores above 19 of 19 unseen documents, by more than" in audit
    assert "No recited prose found" in follow(alone.replace("./suspect", "./base"))

    follow(plant)
    assert "Not detected" in follow(by_planted_lines)  # the suspect never saw the planted copy
    shutil.rmtree("suspect")
    save("suspect", [paragraph.text for paragraph in docx.Document("manuscript-planted.docx").paragraphs])
    assert "Detected" in follow(by_planted_lines)


@pytest.mark.slow
def test_publisher(follow):
    write_questions(published := tiny.paragraphs()[:30], tiny.paragraphs()[30:60])
    save("base")
    save("suspect", published)
    audit, look, by_order = steps("publisher")
    follow(audit)
    ranking = follow(look)
    follow(f"{by_order} --json order.json")
    order = load_result("order.json")[0]
    assert (order.method, order.num_samples) == ("published_order", 30)
    assert order.verdict == "not_detected"  # it was trained on the rows one at a time
    assert load_result("set.json").verdict == "detected"
    assert ranking.count(" 30 False") == 3


@pytest.mark.slow
def test_api_owner(follow, monkeypatch):
    monkeypatch.setattr("secrets.token_bytes", lambda count: b"k" * count)
    torch.manual_seed(0)
    Path("prompts.txt").write_text("\n".join(text[:40] for text in tiny.paragraphs()[:12]), encoding="utf-8")
    tokens = tiny.tokenizer().batch_decode([[token] for token in range(tiny.VOCABULARY)])
    words = [token for token in tokens if re.fullmatch(" [a-z]{4,}", token)]
    save("my-model", ["".join(words[start : start + 20]) for start in range(0, len(words), 20)], steps=8)  # whole words
    make_key, commit, derive, write, detect, probe, verify = steps("api-owner")
    follow(make_key)
    follow(derive.replace("COMMITMENT", follow(commit).split()[-1]))
    follow(write)
    assert "Detected" in follow(detect)
    save("suspect")
    assert "Inconclusive" in follow(probe)  # it is innocent, and 12 prompts are too few to say so
    assert "follows from the stored answers" in " ".join(follow(verify).split())


@pytest.mark.slow
def test_engineer(follow):
    rows = write_chats()
    save("base")
    scan, review, weekly_scan, training, gate = steps("engineer")
    assert "6 private values" in follow(scan)
    follow(review)
    assert "One subject's rows repeat it" in follow(weekly_scan)
    texts = ["".join(f"{turn['role']}: {turn['content']}\n" for turn in row["messages"]) for row in rows]
    assert "will protect" in follow(training)
    assert "Nothing private is recited from its 48 rows" in follow(gate)
    shutil.rmtree("trained")
    save("trained", texts, 150)
    assert "It recites 6 of 6 secrets" in follow(f"{gate} --baseline-model base", status=3)
