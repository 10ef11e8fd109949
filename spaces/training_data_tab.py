"""Was this text in the model's training data?"""

import warnings
from typing import Any

import gradio as gr
import views
from controls import Action, Field, InputError
from models import load
from runs import Run
from sample_texts import APACHE, CLAUSES, EVERYDAY, FAMOUS, NEW, NEW_CLAUSE, PARAPHRASES
from views import Mark, Report

import hf_guard

MODEL = "EleutherAI/pythia-70m"
DECOP_MODEL, REWORDING_MODEL = "google/flan-t5-base", "HuggingFaceTB/SmolLM2-135M-Instruct"
MOST_TEXT, MOST_UNSEEN, MOST_SENTENCE = 3000, 30_000, 400
FEWEST_CHARACTERS, FEWEST_UNSEEN, MOST_UNSEEN_LINES, FEWEST_WORDS_TO_RANK = 10, 19, 100, 50
EXAMPLES = {"The Apache licence": APACHE, "A new licence clause": NEW_CLAUSE}
RECITAL, RANK, SURPRISE = "Can the model recite it?", "Does it stand out from unseen texts?", "Is the model surprised?"
# The usual spans suit a book. In one paragraph, they would pass over a recited passage of 35 words.
_SHORT_SPANS: dict[str, Any] = {"prefix_tokens": 25, "suffix_tokens": 25, "stride": 5}

Examined = tuple[str, str]
"""The HTML of a text's cards, and of their folded reports."""
_examples: dict[str, Examined] = {}  # they never change, and hold nothing of a visitor's


def lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def examine(run: Run, text: str, unseen: list[str], name: str = "") -> Examined:
    """Each test has a card of its own, so that none speaks for another."""
    prefix = name and f"{name}. "
    run.say(f"{prefix}Loading the model")
    model, tokenizer = load(MODEL)
    run.say(f"{prefix}Looking for passages that it recites")
    recital = hf_guard.measure_extraction(model, text, tokenizer=tokenizer, **_SHORT_SPANS)
    reports = {RECITAL: Report(recital)}
    cards = {RECITAL: reports[RECITAL].card + _recited_passages(text, recital)}
    if unseen:
        run.say(f"{prefix}Comparing it with {len(unseen)} unseen texts")
        named = {f"unseen text {number}": line for number, line in enumerate(unseen, 1)}
        try:
            rank = hf_guard.detect_training_data(
                model, text, unseen_documents=named, tokenizer=tokenizer, extraction=False
            )
        except ValueError as error:
            cards[RANK] = views.problem(f"It cannot be ranked: {views.for_a_visitor(str(error))}")
        else:
            reports[RANK] = Report(rank)
            cards[RANK] = reports[RANK].card
    run.say(f"{prefix}Reading the text")
    surprise = reports[SURPRISE] = Report(hf_guard.score_tokens(model, text, tokenizer=tokenizer))
    cards[SURPRISE] = surprise.card + surprise.first_figure
    return (
        "".join(views.heading(question) + card for question, card in cards.items()),
        "".join(report.folded(prefix + question) for question, report in reports.items()),
    )


def _recited_passages(text: str, recital: Any) -> str:
    marks: list[Mark] = []
    for span in sorted(recital.recited, key=lambda span: span["start"]):
        start = marks.pop().start if marks and span["start"] <= marks[-1].end else span["start"]
        marks.append(Mark(start, span["end"], "new"))
    return views.paragraph("It can write the underlined words.") + views.passage(text, marks) if marks else ""


def compare_examples(run: Run) -> str:
    for name, text in EXAMPLES.items():
        if name not in _examples:
            _examples[name] = examine(run, text, [], name)
    cards = views.side_by_side({name: _examples[name][0] for name in EXAMPLES})
    return cards + "".join(_examples[name][1] for name in EXAMPLES)


def _check_length(text: str, what: str) -> None:
    """In characters, since not every script puts spaces between its words."""
    if len(text) < FEWEST_CHARACTERS:
        raise InputError(f"{what} is too short. Give {FEWEST_CHARACTERS} characters or more.")


def check_own(text: str, unseen: str) -> None:
    _check_length(text, "The text")
    if not (count := len(lines(unseen))):
        return
    if not FEWEST_UNSEEN <= count <= MOST_UNSEEN_LINES:
        raise InputError(
            f"A comparison takes {FEWEST_UNSEEN} to {MOST_UNSEEN_LINES} unseen texts, one per line, and their box has "
            f"{count}. Change that, or empty the box to test the text by itself."
        )


def examine_own(run: Run, text: str, unseen: str) -> str:
    return "".join(examine(run, text, lines(unseen)))


def check_quiz(sentence: str, typed: str) -> None:
    _check_length(sentence, "The sentence")
    if not (options := lines(typed)):
        return
    if len(options) != 3:
        raise InputError(f"The quiz needs three rewordings, one per line, and their box has {len(options)}.")
    if len({" ".join(text.split()) for text in (sentence, *options)}) < 4:
        raise InputError("The rewordings must differ from the sentence and from each other.")
    _check_length(min(options, key=len), "A rewording")


def _reworded(run: Run, sentence: str) -> list[str]:
    if sentence in PARAPHRASES:
        return lines(PARAPHRASES[sentence])
    run.say("Writing three rewordings")
    model, tokenizer = load(REWORDING_MODEL)
    with warnings.catch_warnings(action="ignore"):
        (options,) = hf_guard.paraphrase(model, [sentence], tokenizer=tokenizer, attempts=10)
    if len(options) < 3:
        raise InputError("The small model here could not reword this sentence three times. Type your own rewordings.")
    return options


def quiz(run: Run, sentence: str, typed: str) -> str:
    options = lines(typed) or _reworded(run, sentence)
    run.say("Asking the model")
    report = Report(hf_guard.score_decop(DECOP_MODEL, [sentence], [options], permutations=4))
    rows = [["Original", sentence], *(["Rewording", text] for text in options)]
    return report.card + views.table(["Choice", "Text"], rows) + report.folded()


def build() -> None:
    gr.Markdown(
        f"Was a text in a model's training data? Here the small model `{MODEL}` is tested for the signs: it is seldom "
        "surprised by a text that it knows, and can continue it word for word.\n"
        "### A real detection, beside a control\n"
        "One paragraph is the Apache licence's notice, which is all over the web. "
        "The other was written for this page."
    )
    Action("Test both paragraphs", "examples", compare_examples)

    gr.Markdown("### Your own text")
    text = Field("Text", APACHE, most=MOST_TEXT, hint="A paragraph or more works best.", lines=4, max_lines=10)
    text.offer(EXAMPLES | {"An everyday sentence": EVERYDAY}, upload=True)
    with gr.Accordion("Optional: rank it among texts that the model cannot have seen (Min-K% Prob)", open=False):
        hint = (
            f"One per line, {FEWEST_UNSEEN} or more, in the style of your text. Only a text of {FEWEST_WORDS_TO_RANK} "
            "words or more can be detected this way."
        )
        unseen = Field("Unseen texts", most=MOST_UNSEEN, hint=hint, is_optional=True, lines=3, max_lines=8)
        unseen.offer({f"{len(CLAUSES)} new licence clauses": "\n".join(CLAUSES)})
    Action("Test this text", "own", examine_own, [text, unseen], check_own)

    gr.Markdown(
        "### A quiz for models that only chat (DE-COP)\n"
        f"Can the small model `{DECOP_MODEL}` pick a sentence out from three rewordings of it? It is asked four times, "
        "with the choices reordered."
    )
    sentence = Field("Sentence", FAMOUS, most=MOST_SENTENCE, lines=2)
    sentence.offer({"A famous sentence": FAMOUS, "A new sentence": NEW})
    hint = "Three, one per line. Leave this empty to have a model write them."
    options = Field("Rewordings", most=3 * MOST_SENTENCE, hint=hint, is_optional=True, lines=3)
    options.belongs_to(sentence)
    Action("Run the quiz", "quiz", quiz, [sentence, options], check_quiz)
