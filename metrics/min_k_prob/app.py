"""Try the metric in a browser."""

from pathlib import Path
from typing import Any

import evaluate
import gradio as gr

MODEL, MOST_CHARACTERS = "distilbert/distilgpt2", 10_000
EXAMPLE = (
    "We hold these truths to be self-evident, that all men are created equal.\nMy ferret audits spoons on Tuesdays."
)


def score(texts: str, k: float) -> Any:
    if len(texts) > MOST_CHARACTERS:
        raise gr.Error(f"The limit here is {MOST_CHARACTERS:,} characters.")
    lines = [line for line in texts.splitlines() if line.strip()]
    try:
        return evaluate.load(str(Path(__file__).with_name("min_k_prob.py"))).compute(
            predictions=lines, model=MODEL, k=k
        )
    except ValueError as error:
        raise gr.Error(str(error)) from None


app = gr.Interface(
    score,
    [gr.Textbox(EXAMPLE, lines=5, label="Texts, one per line"), gr.Slider(0.05, 1, 0.2, step=0.05, label="k")],
    gr.JSON(label="Result"),
    title="Min-K% Prob",
    description=f"Scores from {MODEL}. Higher means more likely seen, but a score alone is no verdict.",
    flagging_mode="never",
    analytics_enabled=False,
).queue(max_size=16)

if __name__ == "__main__":
    app.launch()
