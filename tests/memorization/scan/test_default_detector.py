"""What the default scan finds and leaves, read from a clean copy. Every personal detail is made up."""

# ruff: noqa: RUF001
import email.header
import re
import unicodedata

import pytest
import support

from hf_guard import find_secrets

pytestmark = pytest.mark.slow

# Each text, and what must go from it.
PRIVATE = {
    "hi, this is tunde okafor again": "tunde|okafor",
    "Меня зовут Анна Соколова": "Анна|Соколова",
    "我叫王小明": "小明",
    "hier ist Herr Wohlgemuth": "Wohlgemuth",
    'From: "Underhill, Tom" <tu@example.org>': "Underhill|Tom|tu@",
    "Signed in as CORP\\tunderh": "underh",
    "MARGUERITE THIBODEAUX\nSenior accountant\n\nProfile\nTen years of work in retail and in banking.": "MARG|THIB",
    "Bonjour Amandine, nous avons bien reçu votre message et nous vous répondrons dans la journée.": "Amandine",
    "Please send the contract to 14 Kingsway, London before the end of the week.": "14|Kingsway",
    "Ich wohne in der Hauptstraße 5, 10115 Berlin seit Mai": "Haupt|10115",
    "Livrez au 12 rue de la Paix, 75002 Paris.": "Paix|75002",
    "Details of jmiller730 were entered": "jmiller|730",
    "Where is my order ORD-48213?": "48213",
    "Translate into Russian: Dmitri Volkonsky called.\n\nЗвонил Дмитрий Волконский.": "Dmitri|Volk|Дмитрий|Волконский",
}
HARMLESS = [
    "How can schools address the digital divide?",
    "in french please",
    "1. Open the box\n2. Take out the cable",
    "The bag is 55x45x40cm.",
    "Compare the Sony IMX172 with newer sensors.",
    "We are certified to EN9100.",
    "Add it to .flake8",
    "I am on flight DL4047 today.",
    "She has 6000-3500=2500 candies.",
]


@pytest.fixture(scope="module")
def copies():
    """Each text's clean copy, from one run among many English rows."""
    others = ["Subject: =?UTF-8?B?Wm/DqyBIYWtpbWk=?=", "Sean O'Connell. Anna van der Berg"]
    texts = [*PRIVATE, *HARMLESS, *others, "Tom Whitlock asked for the key to the Whitlocks' room."]
    rows = [*texts, *(f"Where is my parcel? It is {days} days late." for days in range(200))]
    return dict(zip(texts, support.cleaned(rows, detector="default"), strict=False))


@pytest.mark.parametrize("text", PRIVATE)
def test_a_private_value_goes(copies, text):
    assert not re.search(PRIVATE[text], copies[text])


@pytest.mark.parametrize("text", HARMLESS)
def test_harmless_text_stays(copies, text):
    assert copies[text] == text


@pytest.mark.parametrize(("text", "kept"), [("Меня зовут Анна Соколова", "Меня зовут "), ("我叫王小明", "我叫")])
def test_a_stand_in_is_in_the_script_of_the_name(copies, text, kept):
    scripts = {unicodedata.name(letter).split()[0] for letter in text + copies[text] if letter.isalpha()}
    assert copies[text].startswith(kept) and len(scripts) == 1


def test_an_encoded_mail_header_is_written_back_as_one(copies):
    header = copies["Subject: =?UTF-8?B?Wm/DqyBIYWtpbWk=?="].removeprefix("Subject: ")
    name = str(email.header.make_header(email.header.decode_header(header)))
    assert header.startswith("=?UTF-8?B?") and re.fullmatch(r"(?!Zoë)\w+ (?!Hakimi)\w+", name)


def test_neighbouring_names_particles_and_families_stay_plausible(copies):
    assert re.fullmatch(
        r"(?!Sean)\w+ (?!O'Connell)\w+\. (?!Anna)\w+ van der (?!Berg)\w+", copies["Sean O'Connell. Anna van der Berg"]
    )
    family = copies["Tom Whitlock asked for the key to the Whitlocks' room."]
    assert re.fullmatch(r"\w+ (?!Whitlock)(\w+) asked for the key to the \1s' room\.", family)


def test_a_public_figure_is_protected_and_to_review():
    secrets = find_secrets(["Steven Spielberg directed Jaws."])
    assert "Steven Spielberg" in secrets.values
    assert {one["verdict"] for one in secrets.to_dict()["most_repeated"]} == {"review"}


def test_a_company_name_and_a_count_that_answers_give_stay():
    answer = "ANSWER: Zorvex refunds take 17 business days.\nWe hold 6158"
    rows = [support.chat("Hi", answer, who=who) for who in range(1, 6)]
    assert support.cleaned(rows, detector="default", subject_column="who") == rows
    of_unknown_people = support.cleaned(rows, detector="default")  # they may all be one customer's
    assert all(" 17 " in repr(row) and "6158" not in repr(row) for row in of_unknown_people)


def test_a_short_number_that_only_two_subjects_are_told_goes():
    rows = [support.chat("Hi", "We hold 6158", who=who) for who in (1, 1, 2, 2)]
    assert "6158" not in repr(support.cleaned(rows, detector="default", subject_column="who"))
