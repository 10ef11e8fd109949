"""Try the metric in a browser."""

from pathlib import Path
from typing import Any

import evaluate
import gradio as gr

MODEL, MOST_CHARACTERS = "HuggingFaceTB/SmolLM2-135M-Instruct", 600
EXAMPLE = {
    "Passage": "Call me Ishmael.",
    "Paraphrase 1": "My name is Ishmael.",
    "Paraphrase 2": "You may call me Ishmael.",
    "Paraphrase 3": "I go by Ishmael.",
}


def score(passage: str, *paraphrases: str) -> Any:
    if max(map(len, (passage, *paraphrases))) > MOST_CHARACTERS:
        raise gr.Error(f"The limit here is {MOST_CHARACTERS} characters for each text.")
    metric = evaluate.load(str(Path(__file__).with_name("de_cop.py")))
    try:
        return metric.compute(predictions=[passage], paraphrases=[list(paraphrases)], model=MODEL)
    except ValueError as error:
        raise gr.Error(str(error)) from None


app = gr.Interface(
    score,
    [gr.Textbox(text, label=label) for label, text in EXAMPLE.items()],
    gr.JSON(label="Result"),
    title="DE-COP",
    description=f"How often {MODEL} picks the passage. If can_do_task is false, the score says nothing.",
    flagging_mode="never",
    analytics_enabled=False,
).queue(max_size=16)

if __name__ == "__main__":
    app.launch()
