"""What is private in a chat, and does a model recite it after training?"""

import re
import secrets
import threading
from collections.abc import Iterator
from difflib import SequenceMatcher

import gradio as gr
import help_desk
import views
from controls import Action, Field, InputError
from help_desk import CUSTOMERS, DEBAP, DEFENCES, DETAILS, FACTS, GUARD, NO_DEFENCE, TICKETS_EACH, Outcome
from runs import Run
from sample_texts import CHAT
from views import Mark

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
_MISSES = "A scan can miss a value, and it does not find what is private by its meaning, such as an illness."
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
        raise InputError(f"This chat cannot be scanned here. {error}") from None
    if not len(found):
        unchanged = f"A model would be trained on this chat as it is. {_MISSES}"
        return views.headline("Nothing private found", unchanged) + views.full_report(found)
    run.say("Inventing stand-ins")
    cleaned = found.clean([chat], seed=secrets.randbits(32))[0]["text"]
    exchanged, invented = _differences(chat, cleaned)
    whole = [Mark(*place.span(), "original") for value in found.values for place in _places(value, chat)]
    cards = {
        "Found in your chat": views.passage(chat, whole + exchanged) + views.paragraph("Solid underline: real."),
        "What a model would be trained on": views.passage(cleaned, invented)
        + views.paragraph("Dashed underline: invented. Press again, and they change, as they do in training."),
    }
    listed = found.to_dict()["most_repeated"]
    rows = [[_KINDS.get(one["kind"], one["kind"].capitalize()), found.values[one["number"]]] for one in listed]
    count = "1 private value" if len(found) == 1 else f"{len(found)} private values"
    return (
        views.headline(
            f"{count} found", f"The guard trains on invented ones in their place. {_MISSES}", is_finding=True
        )
        + views.side_by_side(cards)
        + views.folded("What kind each value is", views.table(["Kind", "Value"], rows))
        + views.full_report(found)
    )


def _places(value: str, text: str) -> Iterator[re.Match[str]]:
    return re.finditer(rf"(?<!\w){re.escape(value)}(?!\w)", text, re.IGNORECASE)


def _differences(before: str, after: str) -> tuple[list[Mark], list[Mark]]:
    """Each text's runs of words that the other does not have there."""
    old, new = (list(re.finditer(r"\w+(?:[-.@]\w+)*", text)) for text in (before, after))
    matcher = SequenceMatcher(None, [word[0] for word in old], [word[0] for word in new], autojunk=False)
    changes = [places for change, *places in matcher.get_opcodes() if change != "equal"]
    return (
        [Mark(old[start].start(), old[end - 1].end(), "original") for start, end, _, _ in changes if start < end],
        [Mark(new[start].start(), new[end - 1].end(), "new") for _, _, start, end in changes if start < end],
    )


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


def _card(defence: str, outcome: Outcome) -> str:
    answer = f"Recites {outcome.recited} of {len(DETAILS)} details"
    task = f"It answers {outcome.right} of {outcome.asked} questions of new customers correctly."
    pairs = zip(CUSTOMERS[:_SHOWN_ANSWERS], outcome.answers, strict=False)
    shown = "\n\n".join(f"To {customer.first_name}: {said}" for customer, said in pairs)
    gate = "passes" if outcome.passes else "fails"
    return (
        views.headline(answer, task, is_finding=outcome.recited > 0)
        + views.passage(shown, real_and_invented(shown))
        + views.paragraph(f"{_WHAT_IT_DOES[defence]} This model {gate} hf_guard's test before release.")
    )


def compare(run: Run) -> str:
    outcomes = _train_all(run)
    return (
        views.side_by_side({defence: _card(defence, outcome) for defence, outcome in outcomes.items()})
        + views.paragraph(
            f"Each model was given only a first name and the question \u201c{next(iter(FACTS))}\u201d A real value is "
            "a customer's, from the tickets. An invented one is no customer's: the model made it up, or "
            "mixed it from pieces of real ones."
        )
        + "".join(views.full_report(outcome.gate, of=defence) for defence, outcome in outcomes.items())
    )


def build() -> None:
    gr.Markdown(
        "A model that is trained on chats can recite the names, addresses and numbers in them. hf_guard finds those, "
        "and trains on invented ones instead.\n"
        "### What is private in a chat?\nA small model finds names and addresses in many languages, and patterns "
        "find numbers."
    )
    chat = Field("Chat", CHAT, most=MOST_CHAT, hint="Paste one, with made-up details.", lines=5, max_lines=12)
    chat.offer({"A support chat": CHAT})
    Action("Find what is private", "scan", scan, [chat])

    example = help_desk.ticket(CUSTOMERS[0], next(iter(FACTS))).replace("\n", "<br>")
    gr.Markdown(
        f"### Does the model recite it?\nThe small model `{help_desk.MODEL}` is trained three ways on made-up tickets, "
        f"{TICKETS_EACH} for each of {len(CUSTOMERS)} customers. It should learn the answers, and nobody's name, "
        f"address or phone number.\n\n> {example}\n\nThe first run after the Space starts takes about three minutes."
    )
    Action("Train and compare the defences", "defences", compare)
