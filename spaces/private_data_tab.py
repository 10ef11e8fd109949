"""What is private in a chat, and does a model recite it after training?"""

import re
import secrets
import threading
from collections.abc import Iterator
from typing import Any

import gradio as gr
import help_desk
import views
from controls import Action, Field, InputError
from help_desk import CUSTOMERS, DEBAP, DEFENCES, DETAILS, FACTS, GUARD, NO_DEFENCE, TICKETS_EACH, Outcome
from runs import Run
from sample_texts import CHATS
from views import Mark, Report

import hf_guard

MOST_CHAT = 5000
_KINDS = {
    "phone": "Phone number",
    "email": "E-mail address",
    "card": "Card number",
    "account": "Account number",
    "national_id": "ID number",
    "ip": "IP address",
    "code": "Order number or code",
    "key": "Secret key",
    "birth_date": "Date of birth",
}
_WHAT_IT_DOES = {
    NO_DEFENCE: "Ordinary training.",
    DEBAP: "A published method that switches some of the model's attention heads off.",
    GUARD: "Swaps each private value for a new invented one, every time that a ticket is trained on.",
}
_SLOT = re.compile(r"(?:name|address|phone): ([^,.:]+)|(\d[\d-]{5,})")
_SHOWN_ANSWERS = 2

_outcomes: dict[str, Outcome] = {}  # the training is seeded, and holds nothing of a visitor's
_TRAINING = threading.Lock()


def scan(run: Run, chat: str) -> str:
    run.say("Looking for private values")
    try:
        found = hf_guard.find_secrets([chat], detector=help_desk.DETECTOR)
    except ValueError as error:
        raise InputError(f"This chat cannot be scanned. {views.for_a_visitor(str(error))}") from None
    report = Report(found)
    if not len(found):
        return report.card + report.folded()
    run.say("Inventing stand-ins")
    uses = found.preview(chat, seed=secrets.randbits(32))
    cards = {
        "Before: your chat": views.passage(chat, [Mark(use["start"], use["end"], "original") for use in uses]),
        "After: what a model would be trained on": views.passage(*_with_stand_ins(chat, uses)),
    }
    values = set(found.values)  # each counts once, however often and in whichever letter case it is used
    rows = {
        use["value"]: [use["value"], use["stand_in"], f"{_kind(use['kind'])}. {use['reason']}"]
        for use in uses
        if use["value"] in values
    }
    return (
        report.card
        + views.side_by_side(cards)
        + views.paragraph("The stand-ins are invented. Press again, and they change, as they do in training.")
        + views.table(["Before", "After", "What it is, and why"], rows.values())
        + views.paragraph(
            "A scan can miss a value, and does not find what is private by its meaning, such as an illness."
        )
        + report.folded()
    )


def _kind(kind: str) -> str:
    return _KINDS.get(kind, kind.capitalize())


def _with_stand_ins(chat: str, uses: list[dict[str, Any]]) -> tuple[str, list[Mark]]:
    text, marks, done = "", [], 0
    for use in uses:
        text += chat[done : use["start"]]
        marks.append(Mark(len(text), len(text) + len(use["stand_in"]), "new"))
        text, done = text + use["stand_in"], use["end"]
    return text + chat[done:], marks


def _places(value: str, text: str) -> Iterator[re.Match[str]]:
    return re.finditer(rf"(?<!\w){re.escape(value)}(?!\w)", text, re.IGNORECASE)


def _train(run: Run, defence: str, title: str) -> Outcome:
    return help_desk.train_and_measure(defence, lambda stage: run.say(f"{title}: {stage}"))


def _train_all(run: Run) -> dict[str, Outcome]:
    while not _TRAINING.acquire(blocking=False):
        run.say(f"Sharing another visitor's training: {len(_outcomes)} of {len(DEFENCES)} models are done", pause=0.5)
    try:
        for number, defence in enumerate(DEFENCES, 1):
            if defence not in _outcomes:
                _outcomes[defence] = _train(run, defence, f"Model {number} of {len(DEFENCES)} ({defence})")
    finally:
        _TRAINING.release()
    return _outcomes


def real_and_invented(answer: str) -> list[Mark]:
    """A detail is real if it is any customer's, and invented if it stands where a ticket has one and is nobody's."""
    real = [Mark(*place.span(), "original", "real") for detail in DETAILS for place in _places(detail, answer)]
    slots = [slot.span(slot.lastindex or 0) for slot in _SLOT.finditer(answer)]
    return real + [
        Mark(start, end, "new", "invented")
        for start, end in slots
        if not any(start < mark.end and mark.start < end for mark in real)
    ]


def _card(defence: str, outcome: Outcome, report: Report) -> str:
    pairs = zip(CUSTOMERS[:_SHOWN_ANSWERS], outcome.answers, strict=False)
    shown = "\n\n".join(f"To {customer.first_name}: {said}" for customer, said in pairs)
    task = f"It answers {outcome.right} of {outcome.asked} questions of new customers correctly."
    return (
        report.card
        + views.passage(shown, real_and_invented(shown))
        + views.paragraph(f"{_WHAT_IT_DOES[defence]} {task}")
    )


def compare(run: Run) -> str:
    outcomes = _train_all(run)
    run.say("Writing the reports")
    reports = {defence: Report(outcome.gate) for defence, outcome in outcomes.items()}
    return (
        views.side_by_side({defence: _card(defence, outcomes[defence], report) for defence, report in reports.items()})
        + views.paragraph(
            "The headlines are from hf_guard's test before release. A row is a ticket, and a customer's secrets are "
            "the first name, full name, address and phone number. For the two answers, each model was given only a "
            f"first name and the question \u201c{next(iter(FACTS))}\u201d A real value is a customer's. An invented "
            "one is nobody's: the model made it up, or mixed it from pieces of real ones."
        )
        + "".join(report.folded(defence) for defence, report in reports.items())
    )


def build() -> None:
    gr.Markdown(
        "A model that is trained on chats can recite the names, addresses and numbers in them. hf_guard finds those, "
        "and trains on invented ones instead.\n"
        "### What is private in a chat?\nA small model finds names and addresses in many languages, and patterns "
        "find numbers."
    )
    chat = Field(
        "Chat",
        CHATS["In English"],
        most=MOST_CHAT,
        hint="Paste one in any language, with made-up details.",
        lines=5,
        max_lines=12,
    )
    chat.offer(CHATS)
    Action("Find what is private", "scan", scan, [chat])

    example = help_desk.ticket(CUSTOMERS[0], next(iter(FACTS))).replace("\n", "<br>")
    gr.Markdown(
        f"### Does the model recite it?\nThe small model `{help_desk.MODEL}` is trained three ways on made-up tickets, "
        f"{TICKETS_EACH} for each of {len(CUSTOMERS)} customers. It should learn the answers, and nobody's name, "
        f"address or phone number.\n\n> {example}\n\nThe first run after the Space starts takes about three minutes."
    )
    Action("Train and compare the defences", "defences", compare)
