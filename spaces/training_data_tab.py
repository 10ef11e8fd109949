"""Was this text in the model's training data?"""

import re
import warnings

import gradio as gr
from sample_texts import CONTROLS, FAMOUS, NEW, PARAPHRASES
from shared import Field, FieldError, action, check_length, load, quoted, section

import hf_guard

MODEL, DECOP_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-base"
TEXT, UNSEEN, OPTIONS = "Text", "Unseen texts, one per line", "Three paraphrases, one per line"
MOST_TEXT, MOST_UNSEEN, MOST_UNSEEN_LINES, MOST_PASSAGE, FEWEST_CHARACTERS = 3000, 30_000, 100, 400, 20
NO_CONTROLS = "The box of unseen texts is empty, so there is no verdict. Each token's surprise is shown below."


def lines(text: str) -> list[str]:
    return [line.strip() for line in re.findall(r"\S.*", text)]


def check_text(text: str, most: int) -> None:
    check_length(TEXT, text, most)
    if len(text) < FEWEST_CHARACTERS:
        raise FieldError(TEXT, "This is too short to score. Give a whole sentence or more.")


def compare(text: str, unseen: str) -> str:
    check_text(text, MOST_TEXT)
    # The examples' controls are of their kind. Among them, a visitor's plainer text would rank first, and be accused.
    if unseen := unseen.strip() or (CONTROLS if text in PARAPHRASES else ""):
        check_length(UNSEEN, unseen, MOST_UNSEEN)
    if len(controls := lines(unseen)) > MOST_UNSEEN_LINES:
        raise FieldError(UNSEEN, f"The limit here is {MOST_UNSEEN_LINES} unseen texts. Remove some.")
    named = {f"Unseen text {number}": line for number, line in enumerate(controls, 1)}
    model, tokenizer = load(MODEL)
    try:
        verdict = hf_guard.detect_training_data(model, text, unseen_documents=named, tokenizer=tokenizer)
    except ValueError as error:
        raise FieldError(UNSEEN, str(error)) from None
    tokens = hf_guard.score_tokens(model, text, tokenizer=tokenizer)
    among = f"Ranked among {len(controls)} unseen texts, such as {quoted(controls[0])}." if controls else NO_CONTROLS
    about = section(f"About {quoted(text)}", among)
    return about + verdict.to_html(fragment=True) + tokens.to_html(fragment=True)


def write_paraphrases(text: str) -> list[str]:
    if text in PARAPHRASES:
        return lines(PARAPHRASES[text])
    model, tokenizer = load(MODEL)
    with warnings.catch_warnings(action="ignore"):
        (options,) = hf_guard.paraphrase(model, [text], tokenizer=tokenizer, attempts=10)
    if len(options) < 3:
        raise FieldError(OPTIONS, "The small model here could not reword this text three times. Type your own.")
    return options


def ask(text: str, typed: str) -> str:
    check_text(text, MOST_PASSAGE)
    if len(options := lines(typed) or write_paraphrases(text)) != 3:
        raise FieldError(OPTIONS, f"DE-COP needs three paraphrases, and there are {len(options)}. Give one per line.")
    check_length(OPTIONS, max(options, key=len), MOST_PASSAGE)
    if len({text.strip(), *options}) < 4:
        raise FieldError(OPTIONS, "The paraphrases must differ from the text and from each other.")
    result = hf_guard.score_decop(DECOP_MODEL, [text], [options], permutations=4)
    shown = [f"Paraphrase {number}: {option}" for number, option in enumerate(options, 1)]
    return section(f"About {quoted(text)}", *shown) + result.to_html(fragment=True)


def build() -> None:
    gr.Markdown("Was a text in a model's training data? Type or upload one, or pick an example.")
    text = Field(TEXT, FAMOUS, lines=3, max_lines=10)
    text.add_upload(MOST_TEXT)
    examples = gr.Row()

    gr.Markdown(f"### Min-K% Prob\nIs `{MODEL}` less surprised by your text than by texts that it cannot have seen?")
    hint = "19 or more in the style of your text. The two examples bring their own, which are model-written."
    unseen = Field(UNSEEN, lines=3, max_lines=8, info=hint)
    action("Score the text", "verdict", compare, [text, unseen])

    gr.Markdown(f"### DE-COP\nCan `{DECOP_MODEL}` pick your text out from three rewordings of it?")
    options = Field(OPTIONS, lines=3, info="Leave it empty to have a model write them.")
    action("Run DE-COP", "decop", ask, [text, options])
    with examples:
        rows, labels = [[FAMOUS, "", ""], [NEW, "", ""]], ["A famous sentence", "A new sentence"]
        gr.Examples(rows, [text.box, unseen.box, options.box], example_labels=labels, cache_examples=False)
