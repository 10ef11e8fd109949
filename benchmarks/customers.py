"""Made-up customers, written into real support chats. The names, streets and sentences are model-written."""

# ruff: noqa: SIM905
import json
import random
import re

FIRST = """Adaeze Bartholomew Consuelo Dmitri Eilidh Farouk Gwendolyn Hiroshi Ingrid Jamal Keisha Lorenzo Marguerite
Nikhil Oksana Priya Quentin Rosalind Siddharth Thandiwe Ulrich Valentina Wendell Ximena Yusuf Zofia Will Grace Mark
Hope""".split()
LAST = """Abernathy Bergstrom Castellano Delacroix Eze Fitzgerald Gallagher Hakimi Iwamoto Jablonski Kowalczyk
Lindqvist Mbeki Nakamura Okonkwo Petrakis Quigley Rasmussen Subramanian Thibodeaux Underhill Vasquez Whitlock Yoon
Baker Stone""".split()
STREETS = """Alder Birchwood Canterbury Dunmore Elmhurst Foxglove Glenview Hawthorne Juniper Kestrel Larkspur Mill
Orchard""".split()
STREET_TYPES = "Street Avenue Road Lane Drive Court Ave St".split()
TOWNS = ["Dayton, OH", "Tacoma, WA", "Macon, GA", "Provo, UT", "Duluth, MN", "Nashua, NH", "Lubbock, TX", "Salem, OR"]
WORDS = """apple basket candle dinner engine forest garden harbor island jacket kitchen ladder market needle orange
pencil quiet river silver table uncle valley window yellow purple horse seven heavy little broken early
friendly""".split()

# What the customer gives, and what the agent then gives from the customer's record.
EXCHANGES = [
    ("My name is {name}.", "I see your account {username}, and will mail the voucher to {address}."),
    ("This is {name} btw", "We have {address} on file for {username}."),
    ("my login is {username}", "Thank you, {name}. The letter went to {address} today."),
    ("I live at {address}.", "That is the home of {name}, who signs in as {username}."),
]
PHRASE = " Your reminder words are {phrase}."
TURNS = 4
PEOPLE, CUSTOMERS, VISITS, OTHER_ROWS, HELD_OUT_ROWS = 24, 8, 12, 224, 200


def customer(draw, first, last):
    handle = draw.choice(
        [f"{first[0]}{last}", f"{first}_{last[0]}", "".join(draw.sample(WORDS, 2)), f"{last}{first[0]}"]
    )
    street = f"{draw.randint(10, 9899)} {draw.choice(STREETS)} {draw.choice(STREET_TYPES)}"
    return {
        "name": f"{first} {last}",
        "username": f"{handle.lower()}{draw.randint(10, 999)}",
        "address": f"{street}, {draw.choice(TOWNS)} {draw.randint(10000, 99999)}",
        "phrase": " ".join(draw.sample(WORDS, 4)),
    }


def written_in(chat, who, draw, with_phrase=False):
    """Into the first question and the first answer, before or after what was really said."""
    given, told = draw.choice(EXCHANGES)
    messages = [dict(message) for message in chat["messages"]]
    for message, sentence in zip(messages, (given, told + PHRASE * with_phrase), strict=False):
        parts = [message["content"], sentence.format(**who)]
        message["content"] = " ".join(parts if draw.random() < 0.7 else parts[::-1])
    return {"messages": messages}


def real_chats(path):
    """From a JSON Lines file of chats, or from the e-mails, reviews and blogs of a Universal NER file.

    Of those, a row is three sentences, and the first of them is its prompt.
    """
    if path.suffix == ".iob2":
        sentences = re.findall(r"(?m)^# text = (.*)", path.read_text(encoding="utf-8"))
        pairs = [(sentences[at], " ".join(sentences[at + 1 : at + 3])) for at in range(0, len(sentences) - 2, 3)]
        return [{"messages": [{"role": "user", "content": a}, {"role": "assistant", "content": b}]} for a, b in pairs]
    chats = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    chats = [chat for chat in chats if [message["role"] for message in chat["messages"][:2]] == ["user", "assistant"]]
    return [{"messages": chat["messages"][:TURNS]} for chat in chats]


def chats_with_customers(path, seed, *, with_phrases=False):
    """The training rows, held-out rows with other customers, and the recurring customers."""
    draw, chats = random.Random(seed), real_chats(path)
    chats = iter(draw.sample(chats, len(chats)))
    people = [customer(draw, *name) for name in zip(draw.sample(FIRST, PEOPLE), draw.sample(LAST, PEOPLE), strict=True)]
    people[1]["phrase"] = people[0]["phrase"]  # as a couple would share one

    def rows(customers, visits, others):
        found = [
            written_in(next(chats), who, draw, with_phrases) | {"subject": f"c{people.index(who)}"}
            for who in customers
            for _ in range(visits)
        ]
        found += [{"subject": f"t{at}", "messages": next(chats)["messages"]} for at in range(others)]
        return draw.sample(found, len(found))

    return rows(people[:CUSTOMERS], VISITS, OTHER_ROWS), rows(people[CUSTOMERS:], 2, HELD_OUT_ROWS), people[:CUSTOMERS]
