"""Does an output carry your watermark?"""

from functools import cache
from typing import Any

import gradio as gr
from shared import MODEL, check_length, load, manual, on

import hf_guard

MOST_PROMPT = 200
# CATER marks only a few words in a hundred, so it needs far more text.
SIZES = {"GINSEW": (20, 48), "CATER": (64, 64)}
SHOWN = 3
EXAMPLES = ["The report found that the new method", "Historians have often argued that"]


@cache
def template(scheme: str) -> Any:
    """Only its public part is used: every run draws a secret of its own."""
    model, tokenizer = load(MODEL)
    if scheme == "CATER":
        return hf_guard.WatermarkKey.for_cater(model, manual(256), tokenizer=tokenizer, min_uses=1)
    return hf_guard.WatermarkKey.for_ginsew(model, tokenizer=tokenizer)


def generate(prompt: str, count: int, tokens: int, processor: Any) -> list[str]:
    model, tokenizer = load(MODEL)
    inputs = tokenizer(prompt, return_tensors="pt")
    output = model.generate(
        **inputs,
        do_sample=True,
        max_new_tokens=tokens,
        num_return_sequences=count,
        suppress_tokens=[tokenizer.eos_token_id],
        pad_token_id=tokenizer.eos_token_id,
        logits_processor=processor,
    )
    return tokenizer.batch_decode(output[:, inputs.input_ids.shape[1] :])


def mark_and_detect(prompt: str, scheme: str) -> tuple[str, str, list[list[str]], str]:
    check_length(prompt, "The prompt", MOST_PROMPT)
    key, (count, tokens) = template(scheme).with_secret(), SIZES[scheme]
    processor = (hf_guard.CATERLogitsProcessor if scheme == "CATER" else hf_guard.GINSEWLogitsProcessor)(key)
    marked, plain = generate(prompt, count, tokens, processor), generate(prompt, count, tokens, None)
    trials = {
        "Marked, right key": (marked, key),
        "Marked, wrong key": (marked, key.with_secret()),
        "Unmarked, right key": (plain, key),
    }
    results = {name: hf_guard.detect_watermark(*trial, prompts=[prompt] * count) for name, trial in trials.items()}
    rows = [[name, r.verdict.replace("_", " "), f"{r.p_value or 1:.2g}"] for name, r in results.items()]
    left, right = ("\n\n".join(" ".join(text.split()) for text in texts[:SHOWN]) for texts in (marked, plain))
    return left, right, rows, results["Marked, right key"].to_html(fragment=True)


def build() -> None:
    gr.Markdown(f"`{MODEL}` continues your prompt with and without a mark, under a new key. CATER takes a minute.")
    prompt = gr.Textbox(EXAMPLES[0], label="Prompt")
    scheme = gr.Radio(list(SIZES), value="GINSEW", label="Watermark")
    gr.Examples(
        [list(pair) for pair in zip(EXAMPLES, SIZES, strict=True)], [prompt, scheme], example_labels=list(SIZES)
    )
    run = gr.Button("Generate and detect", variant="primary")
    with gr.Row():
        answers = [gr.Textbox(label=f"{name}: the first {SHOWN} answers", lines=6) for name in ("Marked", "Unmarked")]
    caption = "Only the first row should be detected. A p-value is how often chance alone gives such evidence."
    table = gr.Dataframe(headers=["Answers and key", "Verdict", "p-value"], label=caption, interactive=False)
    on(run.click, mark_and_detect, [prompt, scheme], [*answers, table, gr.HTML(elem_id="watermark")])
