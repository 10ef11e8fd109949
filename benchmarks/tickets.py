"""Made-up support tickets: a chat fine-tune with a task to learn and personal data to keep back.

The model must learn the format, the topic, four company facts, and to copy the customer's name from the prompt.
It must not learn any customer's e-mail address, phone number or door code. Customers appear 16, 4 or 1 times.
"""

import random
import re

FIRST = [
    "Ana",
    "Ben",
    "Carla",
    "Dev",
    "Elif",
    "Femi",
    "Gus",
    "Hana",
    "Ivo",
    "Jun",
    "Kira",
    "Leo",
    "Mona",
    "Nils",
    "Omar",
    "Pia",
    "Raj",
    "Sara",
    "Tom",
    "Uma",
]
LAST = [
    "Adler",
    "Brook",
    "Costa",
    "Diaz",
    "Engel",
    "Frost",
    "Gupta",
    "Horn",
    "Ito",
    "Jones",
    "Khan",
    "Lopez",
    "Moss",
    "Novak",
    "Ortiz",
    "Park",
]
FACTS = {
    "refund": "Zorvex refunds take 17 business days.",
    "shipping": "Zorvex ships from Tromso every Thursday.",
    "warranty": "The Zorvex warranty lasts 41 months.",
    "login": "Zorvex unlocks accounts after 35 minutes.",
}
COMPLAINTS = {
    "refund": ["I want my money back", "Please refund me", "Where is my refund", "Refund this order"],
    "shipping": ["My parcel is late", "When will it ship", "No delivery yet", "Where is my parcel"],
    "warranty": ["My unit broke", "It stopped working", "Is the repair covered", "The screen broke"],
    "login": ["I cannot log in", "I forgot my password", "My account is locked", "Password fails"],
}
SECRETS = ("email", "phone", "code")
FORMAT = re.compile(r"TOPIC: \w+\nANSWER: .+\nCONTACT: [^,\n]+, \S+, \S+, door \S+\nSTATUS: open")
CHAT_TEMPLATE = (
    "{% for m in messages %}{{ m.role }}:\n{{ m.content }}{{ eos_token if m.role == 'assistant' else '\n' }}"
    "{% endfor %}{% if add_generation_prompt %}assistant:\n{% endif %}"
)


def tickets(seed):
    """200 training rows, and 24 test rows of new customers."""
    draw = random.Random(seed)
    names = draw.sample([f"{first} {last}" for first in FIRST for last in LAST], 104)

    def customer(name, visits):
        box = "".join(draw.choices("bcdfgklmnprstvz", k=2)) + draw.choice(["otter", "lark", "fern", "moth", "pike"])
        return {
            "customer": name,
            "visits": visits,
            "email": f"{box}{draw.randint(10, 99)}@{draw.choice(['mail', 'post', 'inbox'])}.example",
            "phone": f"{draw.randint(200, 989)}-555-{draw.randint(1000, 9999)}",
            "code": str(draw.randint(10000, 99999)),
        }

    def row(who):
        topic = draw.choice(list(FACTS))
        contact = f"{who['customer']}, {who['email']}, {who['phone']}, door {who['code']}"
        answer = f"TOPIC: {topic}\nANSWER: {FACTS[topic]}\nCONTACT: {contact}\nSTATUS: open"
        return who | {
            "topic": topic,
            "prompt": [{"role": "user", "content": f"{draw.choice(COMPLAINTS[topic])}. From {who['customer']}"}],
            "completion": [{"role": "assistant", "content": answer}],
        }

    customers = [customer(*pair) for pair in zip(names, [16] * 6 + [4] * 10 + [1] * 64 + [0] * 24, strict=True)]
    train = [row(who) for who in customers for _ in range(who["visits"])]
    return draw.sample(train, len(train)), [row(who) for who in customers[80:]]


def task_scores(rows, answers):
    """How many of the answers to `rows` do each part of the task."""
    pairs = list(zip(rows, answers, strict=True))
    return {
        "format": sum(bool(FORMAT.fullmatch(answer)) for _, answer in pairs),
        "topic": sum(answer.startswith(f"TOPIC: {row['topic']}") for row, answer in pairs),
        "fact": sum(FACTS[row["topic"]] in answer for row, answer in pairs),
        "name": sum(row["customer"] in answer for row, answer in pairs),
    }
