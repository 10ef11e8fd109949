"""What one text gives away with no detector. Every personal detail is made up."""

import random
import re

import phonenumbers
import pytest
import tiny
from faker import Faker

from hf_guard.memorization.detect.patterns.search import find_in


def found(text):
    return {span.of(text): span.kind for span in find_in(text)}


@pytest.mark.parametrize(
    ("sentence", "value", "kind"),
    [
        ("Write to {}.", "o'neil+shop@mail.example.org", "email"),
        ("\u8bf7\u53d1\u90ae\u4ef6\u5230{}\u6211\u4eec", "wang@mail.example", "email"),
        ('{{"note": "Jane\\n{}"}}', "jane@mail.example", "email"),
        ("I am on {} today", "(212) 318-4410", "phone"),
        ("Erreichbar unter {}.", "+49 30 901820", "phone"),
        ("Try {}", "020 7946 0958", "phone"),
        ("Call me on {}", "3184410", "phone"),
        ("\uc804\ud654\ubc88\ud638\ub294 {}\uc785\ub2c8\ub2e4", "010-1234-5678", "phone"),
        ('{{"note": "Jane\\n{}"}}', "415-555-2671", "phone"),
        ("Desk 4/{}", "415-555-2671x12", "phone"),
        ("Use {}.", "212\u00a0555\u00a00142", "phone"),
        ("Use {}.", "212\u2011555\u20130142", "phone"),
        ("Use {}.", "\uff10\uff19\uff10\uff0d\uff11\uff12\uff13\uff14\uff0d\uff15\uff16\uff17\uff18", "phone"),
        ("Use {}.", "06.39.98.41.27", "phone"),
        ("Use {}.", "138 0013 8765", "phone"),
        ("Use {}.", "(11) 98765-4321", "phone"),
        ("Use {}.", "612 34 56 78", "phone"),
        ("Use {}.", "8 (912) 345-67-89", "phone"),
        ("It was {}, I think", "4111 1111 1111 1112", "card"),  # which fails its checksum
        ("It was {}", "4111\u00a01111\u00a01111\u00a01111", "card"),
        ("Amex {}", "3782-822463-10005", "card"),
        ("Alice,7,{},9", "4111111111111111", "card"),
        ("Your card is **{}**.", "4111111111111111", "card"),
        ("card = {}", "4111111111111111", "card"),
        ("For 2 + 1 guests, charge {}", "4111111111111111", "card"),
        ("Pay to {} please", "DE89 3704 0044 0532 0130 00", "account"),
        ("Account ID: {}", "PR9XRH6NXO", "account"),
        ("SSN {}.", "078-05-1120", "national_id"),
        ("Mi DNI es {}", "12345678Z", "national_id"),
        ("My order number is {}.", "AB-48213", "code"),
        ("booking confirmation {}", "HZUYY6", "code"),
        ("Login from {}", "203.0.113.77", "ip"),
        ("Login from {}", "2001:db8:85a3::8a2e:370:7334", "ip"),
        ("Username: {}.", "jmiller730", "username"),
        ("Thanks @{}!", "jmiller", "username"),
        ("export TOKEN={}", "hf_" + "aB3dE5gH7jK9mN1pQ3sT", "key"),
        ("Use {}", "AKIA" + "IOSFODNN7EXAMPLE", "key"),
        ("id {}", "123e4567-e89b-12d3-a456-426614174000", "key"),
        ("My password is {}.", "Maple#4821", "password"),
        ("redis://:{}@localhost:6379/0", "Summer2024", "password"),
        ("password: '{}'", "purple horse window seven", "password"),
        ("Passwort: {}", "Sommer2024!", "password"),
        ("My date of birth is {} and so on", "03/14/1985", "birth_date"),
        ("When were you born?\n\n\nOn {}.", "March 3rd, 1971", "birth_date"),
        ("I live at {} now", "42 Maple Street, Springfield, IL 62704", "address"),
        ("ship to {} please", "9483 kennedy st", "address"),
    ],
)
def test_a_value_is_found_whole(sentence, value, kind):
    assert found(sentence.format(value)) == {value: kind}


@pytest.mark.parametrize(
    "text",
    [
        "On 2024-03-18 at 10:30, 1,250,000 people paid $12345.67.",
        "123456789 + 987654321 = 1111111110",
        "Error code 40013 in version 3.11.7, or version 10.0.19.41",
        "Call hf_hub_download_file or getElementsByTagNameNS with float32 and sha256.",
        "Call me on 2024-05-12",
        "Sent 07/09/2001 08:15 AM",
        '{"created": 1719410400, "price": 250000000}',
        "ISBN 978-3-16-148410-0, or 9783161484100",
        "verwaltungstechnischen",
        "Upgrade to 1.14.10-1~deb12u1",
        "Reset your password: Settings > Security",
        "password: https://a.example/reset",
        "password = getpass()",
        "The password is wrong.",
        "The zip code is 10001",
        "An iPhone15ProMax at 1080p",
        "From 1998-2004 it grew 10 20 30 40 50 times, to 3.14159265",
        "I waited 2 hours on the street. thank u 2",
        "@property\ndef width(self):",
        "He has 6000-3500=2500 candies left, and needs to order 5000 more",
        "55x45x40cm, Sony IMX172, EN9100, .flake8 and flight DL4047",
        "git@github.com:acme/tools.git and logo@2x.png",
        '{"since": 1719410400123}',
        "https://a.example/pull/7#comment-2645799451 and https://a.example/@flip/By87NXIc1g/S1Y3l7Kxel",
        "coco/train2017/000000033471.jpg",
    ],
)
def test_ordinary_numbers_and_names_of_code_are_no_secrets(text):
    assert found(text) == {}


def test_pythons_manual_holds_no_secret():
    assert {value for text in tiny.paragraphs() for value in found(text)} == set()


def test_every_countrys_example_number_is_found_in_its_international_form():
    for region in sorted(phonenumbers.SUPPORTED_REGIONS):
        number = phonenumbers.example_number_for_type(region, phonenumbers.PhoneNumberType.FIXED_LINE)
        written = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.INTERNATIONAL)
        if len(re.sub(r"\D", "", written)) >= 7:
            assert list(found(f"Use {written} today")) == [written]


def test_fakers_cards_and_accounts_are_covered():
    faker = Faker("en_GB")
    faker.seed_instance(0)
    for make in (faker.credit_card_number, faker.iban, faker.ipv4_public, faker.email, faker.uuid4) * 50:
        assert list(found(f"It is {(value := make())} now")) == [value]


def test_spans_are_in_order_and_inside_any_text():
    draw = random.Random(0)
    parts = [*"01239 .-/():@+#\n", "St", "rue", "pin", "Apt", "born", "password", "a", "B", "\u0130", "\u4e2d", "\\n"]
    for _ in range(2000):
        spans = find_in(text := "".join(draw.choices(parts, k=40)))
        edges = [edge for span in spans for edge in span[:2]]
        assert edges == sorted(edges) and all(0 <= start < end <= len(text) for start, end, *_ in spans)
