"""Was this text in the model's training data?"""

import re
from typing import Any

import gradio as gr
from sample_texts import CONTROLS, FAMOUS, PARAPHRASES
from shared import INSTRUCTION_MODEL, check_length, load, on

import hf_guard

MOST_TEXT, MOST_CONTROLS, MOST_PASSAGE = 3000, 30_000, 400
DOCUMENTS = [".txt", ".md", ".html", ".docx", ".epub", ".pdf"]
METHODS = ("min_k_prob", "min_k_plus_plus", "loss", "zlib")


def compare(text: str, controls: str) -> tuple[str, list[list[Any]], str]:
    check_length(text, "The text", MOST_TEXT)
    check_length(controls, "The list of unseen texts", MOST_CONTROLS)
    model, tokenizer = load(INSTRUCTION_MODEL)
    unseen = [line for line in controls.splitlines() if line.strip()]
    if len(unseen) > 100:
        raise ValueError("The limit here is 100 unseen texts. Remove some.")
    verdict = hf_guard.detect_training_data(model, text, unseen_documents=unseen, tokenizer=tokenizer)
    scores = hf_guard.score_membership(model, [text, *unseen], tokenizer=tokenizer, methods=METHODS)
    rows = [[name, f"{own:.3g}", f"{min(others):.3g} to {max(others):.3g}"] for name, (own, *others) in scores.items()]
    tokens = hf_guard.score_tokens(model, text, tokenizer=tokenizer)
    return tokens.to_html(fragment=True), rows, verdict.to_html(fragment=True)


def ask(text: str, paraphrases: str) -> tuple[str, str]:
    check_length(text, "For DE-COP, the text", MOST_PASSAGE)
    model, tokenizer = load(INSTRUCTION_MODEL)
    options = re.findall(r"\S.*", paraphrases) or hf_guard.paraphrase(model, [text], tokenizer=tokenizer, attempts=5)[0]
    if len(options) != 3:
        raise ValueError(f"DE-COP needs three paraphrases, and there are {len(options)}. Type them, one per line.")
    check_length(max(options, key=len), "A paraphrase", MOST_PASSAGE)
    result = hf_guard.score_decop(model, [text], [options], tokenizer=tokenizer)
    return "\n".join(options), result.to_html(fragment=True)


def build() -> None:
    gr.Markdown(f"Was a text in the training data of `{INSTRUCTION_MODEL}`? It is ranked among texts that were not.")
    text = gr.Textbox(FAMOUS, lines=3, label="Text")
    upload = gr.UploadButton("Upload a text file", file_types=DOCUMENTS, size="sm")
    with gr.Accordion("Unseen texts, and paraphrases for DE-COP", open=False):
        hint = "19 or more like yours that the model cannot have seen. These model-written ones suit the examples."
        controls = gr.Textbox(CONTROLS, lines=6, max_lines=6, label="Unseen texts, one per line", info=hint)
        hint = "Leave it empty, and the model tries to write them."
        paraphrases = gr.Textbox(PARAPHRASES[FAMOUS], lines=3, label="Three paraphrases, one per line", info=hint)
    labels = ["A famous sentence", "A new sentence"]
    gr.Examples([list(pair) for pair in PARAPHRASES.items()], [text, paraphrases], example_labels=labels)
    with gr.Row():
        run, run_decop = gr.Button("Score the text", variant="primary"), gr.Button("Run DE-COP")
    decop, verdict, tokens = gr.HTML(elem_id="decop"), gr.HTML(elem_id="verdict"), gr.HTML(elem_id="tokens")
    caption = "Scores of the whole texts. Higher means more likely seen, but only among texts of one kind."
    scores = gr.Dataframe(headers=["Score", "Your text", "Unseen texts"], label=caption, interactive=False)
    for event in (text.input, upload.upload):  # the old paraphrases are not of the new text
        event(None, None, paraphrases, js="() => ''")
    on(upload.upload, hf_guard.read_document, [upload], [text])
    on(run.click, compare, [text, controls], [tokens, scores, verdict])
    on(run_decop.click, ask, [text, paraphrases], [paraphrases, decop])
