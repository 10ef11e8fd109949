"""Does a text carry your watermark?"""

import re
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from html import escape
from typing import Any

import gradio as gr
import views
from controls import Action, Field
from models import load
from runs import Run
from sample_texts import python_reference
from transformers import AutoTokenizer, StoppingCriteria
from views import Mark
from village_news import NEWSLETTER

import hf_guard

MODEL = "distilbert/distilgpt2"
MOST_PROMPT, MOST_TEXT = 200, 50_000
ANSWERS, TOKENS = 44, 64  # enough for the test to say "not detected" of the unmarked ones
ALPHA = 0.001
PROMPTS = {
    "A rainy afternoon": "The best way to spend a rainy afternoon is to",
    "A report": "The report found that the new method",
    "History": "Historians have often argued that",
}

KeyOf = Callable[[Run], Any]


@cache
def _ginsew_parent() -> Any:
    model, tokenizer = load(MODEL)
    return hf_guard.WatermarkKey.for_ginsew(model, tokenizer=tokenizer)


@cache
def start_fitting_cater() -> Future[Any]:
    """It has a tokenizer of its own, so it takes no run's turn."""
    texts, tokenizer = [*python_reference(), NEWSLETTER], AutoTokenizer.from_pretrained(MODEL)
    fit = hf_guard.WatermarkKey.for_cater
    return ThreadPoolExecutor(1).submit(fit, MODEL, texts, tokenizer=tokenizer)


def ginsew_key(run: Run) -> Any:
    """Each visit has a key of its own, derived from one that is drawn when the Space starts. So none is stored."""
    run.say("Loading the model")
    return _ginsew_parent().for_customer(run.visitor)


def cater_key(run: Run) -> Any:
    while not start_fitting_cater().done():
        run.say("Preparing the synonyms", pause=0.5)
    return start_fitting_cater().result().for_customer(run.visitor)


class _Tokens(StoppingCriteria):
    """Stops nothing, and shows how far the writing is."""

    def __init__(self, run: Run, stage: str, start: int) -> None:
        self.run, self.stage, self.start = run, stage, start

    def __call__(self, input_ids: Any, scores: Any, **_: Any) -> bool:
        self.run.say(f"{self.stage}: {(input_ids.shape[1] - self.start) / TOKENS:.0%}")
        return False


def write(run: Run, prompt: str, key: Any = None) -> str:
    """Continuations of the prompt, a paragraph each. With a key, they are marked."""
    model, tokenizer = load(MODEL)
    inputs = tokenizer(prompt, return_tensors="pt")
    stage = "Writing with the mark" if key else "Writing without the mark"
    output = model.generate(
        **inputs,
        do_sample=True,
        max_new_tokens=TOKENS,
        num_return_sequences=ANSWERS,
        suppress_tokens=[tokenizer.eos_token_id],
        pad_token_id=tokenizer.eos_token_id,
        logits_processor=key and hf_guard.GINSEWLogitsProcessor(key),
        stopping_criteria=[_Tokens(run, stage, inputs.input_ids.shape[1])],
    )
    lines = (re.sub(r"[\s\x00-\x1f]+", " ", text).strip() for text in tokenizer.batch_decode(output))
    return "\n\n".join(f"{line}\u2026" for line in lines)


def detect(text: str, key: Any) -> Any:
    return hf_guard.detect_watermark([text], key, alpha=ALPHA)


def in_plain_words(result: Any) -> str:
    if result.verdict == "detected":
        chance = f"Text that owes nothing to your key matches it this well {_how_rarely(result.p_value)}."
        return views.headline("Mark detected", chance, is_finding=True)
    if result.verdict == "not_detected":
        return views.headline("Mark not detected", "Its words match your key no better than luck can explain.")
    if result.p_value is not None and result.p_value <= ALPHA:
        return views.headline("Too close to call", "Its words lean toward your key, but not enough to rule out luck.")
    reason = f"No mark shows, but the test had only {result.num_samples:,} of the words that a key can choose to go on."
    return views.headline("Too little text to tell", reason + _length_needed(result))


def _length_needed(result: Any) -> str:
    words = result.details.get("words_to_show")
    return f" A mark starts to show at about {words:,} words of such text." if words else ""


def _how_rarely(p_value: float) -> str:
    for name, count in {"a trillion": 1e12, "a billion": 1e9, "a million": 1e6, "a thousand": 1e3}.items():
        if p_value < 1 / count:
            return f"less than once in {name} times"
    raise ValueError(f"A p-value of {p_value} is no detection at alpha {ALPHA}.")


def _for_the_check(marked: str) -> str:
    return f'<span hidden data-marked="{escape(marked)}"></span>'


def write_both(run: Run, prompt: str) -> str:
    key = ginsew_key(run)
    marked = write(run, prompt, key)
    texts = {"Written with the mark": marked, "Written without it": write(run, prompt)}
    run.say("Looking for the mark")
    results = {title: detect(text, key) for title, text in texts.items()}
    return (
        views.side_by_side({title: in_plain_words(results[title]) + views.passage(texts[title]) for title in texts})
        + views.paragraph(f"Scroll each box to read all {ANSWERS}.")
        + "".join(views.full_report(result, of=title.lower()) for title, result in results.items())
        + _for_the_check(marked)
    )


def exchange_synonyms(run: Run, text: str) -> str:
    key = cater_key(run)
    run.say("Choosing synonyms")
    marked = hf_guard.watermark_text(text, key)
    run.say("Looking for the mark")
    before = detect(text, key)
    if marked == text:
        reason = (
            "Outside quotations and code, this text has no word that your key exchanges, such as \u201coften\u201d, "
            "\u201chuge\u201d or \u201ceveryone\u201d."
        )
        if before.details["matches"]:
            reason = "Each word that your key could exchange is already the one that it chooses."
        return views.headline("Nothing changed", reason + _length_needed(before))
    pairs = zip(re.finditer(r"\w+", text), re.finditer(r"\w+", marked), strict=True)
    changes = [(old, new) for old, new in pairs if old[0] != new[0]]
    after = detect(marked, key)
    cards = {
        "Before": in_plain_words(before) + views.passage(text, [Mark(*old.span(), "original") for old, _ in changes]),
        "After": in_plain_words(after) + views.passage(marked, [Mark(*new.span(), "new") for _, new in changes]),
    }
    return (
        views.side_by_side(cards)
        + views.paragraph(f"Your key exchanged {len(changes):,} of {len(text.split()):,} words. They are underlined.")
        + views.full_report(before, of="before")
        + views.full_report(after, of="after")
        + _for_the_check(marked)
    )


def check(key_of: KeyOf, run: Run, text: str) -> str:
    key = key_of(run)
    run.say("Looking for the mark")
    result = detect(text, key)
    return in_plain_words(result) + views.full_report(result)


def _build_check(name: str, marking: Action, key_of: KeyOf) -> None:
    """A box that gets the marked text, unless it holds something of the visitor's own."""
    hint = "The marked text appears here. Cut it, rewrite it or paste another, and see whether the mark survives."
    text = Field(f"Text to check for {name}", most=MOST_TEXT, hint=hint, lines=4, max_lines=8)
    last = f"window.filled{name}"
    fill = f"""(html, now) => {{
        const text = new DOMParser().parseFromString(html, "text/html").querySelector("[data-marked]")?.dataset.marked;
        if (!text || (now.trim() && now !== {last})) return {{__type__: "update"}};
        return {last} = text;
    }}"""
    marking.finished.then(None, [marking.result, text.box], text.box, js=fill)
    Action("Check it under the same key", f"check_{name.lower()}", partial(check, key_of), [text])


def build() -> None:
    gr.Markdown(
        "A watermark is a pattern in the choice of words that only its secret key can find, so it shows that a text "
        "came from your model. You have a key of your own until you reload this page.\n"
        f"### Mark text as a model writes it (GINSEW)\nThe small model `{MODEL}` continues your opening "
        f"{ANSWERS} times with your key nudging its words, and {ANSWERS} times without. Then both are tested."
    )
    prompt = Field("Opening words", next(iter(PROMPTS.values())), most=MOST_PROMPT)
    prompt.offer(PROMPTS)
    _build_check("GINSEW", Action("Write and test both", "ginsew", write_both, [prompt]), ginsew_key)

    gr.Markdown(
        "### Mark a finished text (CATER)\nYour key chooses between synonyms, with no model. The example was written "
        "by a model to be rich in them: most English text must be much longer to carry a mark as strong."
    )
    text = Field("Finished text", NEWSLETTER, most=MOST_TEXT, lines=5, max_lines=5)
    text.offer({"A village newsletter": NEWSLETTER}, upload=True)
    _build_check("CATER", Action("Mark it and test both", "cater", exchange_synonyms, [text]), cater_key)
