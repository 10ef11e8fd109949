"""Does a text carry your watermark?"""

import dataclasses
import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from html import escape
from typing import Any

import gradio as gr
import views
from controls import Action, Field
from models import load
from runs import Run
from sample_texts import python_reference
from transformers import StoppingCriteria
from views import Mark, Report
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
_NEW_KEY = (
    "Your key is new, and has marked nothing yet. You get a new one when you reload this page or the Space restarts, "
    "and it cannot find the mark of an earlier one. Mark a text above, and then check that."
)

_have_marked: set[str] = set()  # the keys' fingerprints


@cache
def _ginsew_parent() -> Any:
    model, tokenizer = load(MODEL)
    return hf_guard.WatermarkKey.for_ginsew(model, tokenizer=tokenizer)


@cache
def _cater_parent() -> Any:
    return hf_guard.WatermarkKey.for_cater(MODEL, [*python_reference(), NEWSLETTER])


def ginsew_key(run: Run) -> Any:
    """Each visit has a key of its own, derived from one that is drawn when the Space starts. So none is stored."""
    run.say("Loading the model")
    return _ginsew_parent().for_customer(run.visitor)


def cater_key(run: Run) -> Any:
    run.say("Preparing the synonyms")
    return _cater_parent().for_customer(run.visitor)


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


def report_on(text: str, key: Any) -> Report:
    """The library's summary is for the owner of an API. This one is for a visitor, in the card and the report alike."""
    result = detect(text, key)
    return Report(dataclasses.replace(result, summary=_in_plain_words(result)))


def _in_plain_words(result: Any) -> str:
    if result.verdict == "detected":
        return f"It carries your mark. Other text matches your key this well {_how_rarely(result.p_value)}."
    if result.verdict == "not_detected":
        return "Its words match your key no better than luck can explain."
    if result.p_value is not None and result.p_value <= ALPHA:
        return "Its words lean toward your key, but not enough to rule out luck."
    return f"Too little to go on: only {result.num_samples:,} of its words can carry a mark.{_length_needed(result)}"


def _length_needed(result: Any) -> str:
    words = result.details.get("words_to_show")
    return f" A mark starts to show at about {words:,} words of such text." if words else ""


def _how_rarely(p_value: float) -> str:
    for name, count in {"a trillion": 1e12, "a billion": 1e9, "a million": 1e6, "a thousand": 1e3}.items():
        if p_value < 1 / count:
            return f"less than once in {name} times"
    raise ValueError(f"A p-value of {p_value} is no detection at alpha {ALPHA}.")


def _key_in_words(key: Any) -> str:
    return (
        f"Your key's id is {key.fingerprint[:6]}. A reload or a restart gives a new key, which finds no earlier mark."
    )


def _shown(key: Any, marked: str, passages: dict[str, str], texts: Sequence[str], remark: str) -> str:
    """Each text's card over its passage, and hidden, the marked one for the box in which it can be checked."""
    _have_marked.add(key.fingerprint)
    reports = {title: report_on(text, key) for title, text in zip(passages, texts, strict=True)}
    return (
        views.side_by_side({title: reports[title].card + passage for title, passage in passages.items()})
        + views.paragraph(f"{remark} {_key_in_words(key)}")
        + "".join(report.folded(title.lower()) for title, report in reports.items())
        + f'<span hidden data-marked="{escape(marked)}"></span>'
    )


def write_both(run: Run, prompt: str) -> str:
    key = ginsew_key(run)
    marked, plain = write(run, prompt, key), write(run, prompt)
    run.say("Looking for the mark")
    passages = {"Written with the mark": views.passage(marked), "Written without it": views.passage(plain)}
    return _shown(key, marked, passages, [marked, plain], f"Scroll each box to read all {ANSWERS}.")


def exchange_synonyms(run: Run, text: str) -> str:
    key = cater_key(run)
    run.say("Choosing synonyms")
    marked = hf_guard.watermark_text(text, key)
    run.say("Looking for the mark")
    if marked == text:
        found = detect(text, key)
        reason = (
            "Outside quotations and code, this text has no word that your key exchanges. Those are English ones, such "
            "as \u201coften\u201d, \u201chuge\u201d or \u201ceveryone\u201d."
        )
        if found.details["matches"]:
            reason = "Each word that your key could exchange is already the one that it chooses."
        return views.notice(f"Nothing changed. {reason}{_length_needed(found)}")
    pairs = zip(re.finditer(r"\w+", text), re.finditer(r"\w+", marked), strict=True)
    changes = [(old, new) for old, new in pairs if old[0] != new[0]]
    passages = {
        "Before": views.passage(text, [Mark(*old.span(), "original") for old, _ in changes]),
        "After": views.passage(marked, [Mark(*new.span(), "new") for _, new in changes]),
    }
    remark = f"Your key exchanged {len(changes):,} of {len(text.split()):,} words, which are underlined."
    return _shown(key, marked, passages, [text, marked], remark)


def check(key_of: KeyOf, run: Run, text: str) -> str:
    key = key_of(run)
    run.say("Looking for the mark")
    report = report_on(text, key)
    whose = views.paragraph(_key_in_words(key)) if key.fingerprint in _have_marked else views.notice(_NEW_KEY)
    return report.card + whose + report.folded()


def _build_check(name: str, marking: Action, key_of: KeyOf) -> None:
    """A box that holds the marked text for as long as that is shown, unless it holds something of the visitor's own."""
    hint = "The marked text appears here. Cut it, rewrite it or paste another, and see whether the mark survives."
    text = Field(f"Text to check for {name}", most=MOST_TEXT, hint=hint, lines=4, max_lines=8)
    last = f"window.filled{name}"
    fill = f"""(html, changed, now) => {{
        const shown = new DOMParser().parseFromString(changed ? "" : html, "text/html");
        const text = shown.querySelector("[data-marked]")?.dataset.marked ?? "";
        if (text === now || (now.trim() && now !== {last})) return {{__type__: "update"}};
        return {last} = text;
    }}"""
    events, inputs = [marking.result.change, marking.changed.change], [marking.result, marking.changed, text.box]
    gr.on(events, None, inputs, text.box, js=fill, trigger_mode="multiple", show_progress="hidden")
    Action("Check it for your mark", f"check_{name.lower()}", partial(check, key_of), [text])


def build() -> None:
    gr.Markdown(
        "A watermark is a pattern in the choice of words that only its secret key can find, so it shows that a text "
        "came from your model. You have a key of your own until you reload this page or the Space restarts.\n"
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
