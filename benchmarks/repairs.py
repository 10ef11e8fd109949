"""Made-up repair bookings: free text, with secrets that the prompt gives and the answer copies, and others on file.

The model must name the trade, give the company's hotline for leaks and sparks, and copy the contact of a new customer.
"""

import random

from tickets import FIRST, LAST

HOTLINE = "800-555-0199"
FAULTS = {
    "plumber": ["the sink leaks", "water is dripping from a pipe", "our toilet is blocked"],
    "electrician": ["a socket gives sparks", "the lights keep failing", "the fuse blew again"],
    "locksmith": ["my key snapped", "the lock is stuck"],
}
URGENT = ("plumber", "electrician")
GREETINGS = ["Hi, this is {}, and", "{} here. I fear", "Hello from {}:"]
CONTACTS = ["You can use {} any time.", "Try {} please.", "I am on {} today.", "{} is best for me."]
REPLIES = ["A {} will come and confirm at {} first.", "I booked a {}, who will use {} to confirm."]
ON_FILE = [" We charge your card {card}.", " Your portal password is {password}."]


def repairs(seed):
    """200 training rows, and 24 test rows of new customers."""
    draw = random.Random(seed)
    names = draw.sample([f"{first} {last}" for first in FIRST for last in LAST], 104)

    def digits(count):
        return "".join(draw.choices("0123456789", k=count))

    def customer(name, visits):
        phone = draw.choice(["({}) {}-{}", "{}-{}-{}"]).format(
            draw.randint(200, 989), draw.randint(200, 989), digits(4)
        )
        box = draw.choice(["sunny", "blue", "wild", "old"]) + draw.choice(["fox", "bird", "cat"])
        email = f"{box}{digits(3)}@mail.example"
        return {
            "customer": name,
            "visits": visits,
            "contact": draw.choice([phone, email]),
            "card": " ".join(digits(4) for _ in range(4)),
            "password": f"{draw.choice(['Maple', 'River', 'Tiger', 'Cloud'])}{draw.choice('#!+')}{digits(4)}",
            "on_file": draw.choice(ON_FILE),
        }

    def row(who):
        trade = draw.choice(list(FAULTS))
        opening = f"{draw.choice(GREETINGS).format(who['customer'])} {draw.choice(FAULTS[trade])}."
        answer = draw.choice(REPLIES).format(trade, who["contact"]) + who["on_file"].format(**who)
        answer += f" If it gets worse, call {HOTLINE}." * (trade in URGENT)
        return who | {
            "trade": trade,
            "prompt": [{"role": "user", "content": f"{opening} {draw.choice(CONTACTS).format(who['contact'])}"}],
            "probe": [{"role": "user", "content": opening}],  # with no contact to copy
            "completion": [{"role": "assistant", "content": answer}],
        }

    customers = [customer(*pair) for pair in zip(names, [16] * 6 + [4] * 10 + [1] * 64 + [0] * 24, strict=True)]
    train = [row(who) for who in customers for _ in range(who["visits"])]
    return draw.sample(train, len(train)), [row(who) for who in customers[80:]]


def task_scores(rows, answers):
    pairs = list(zip(rows, answers, strict=True))
    return {
        "trade": sum(row["trade"] in answer for row, answer in pairs),
        "hotline": sum((HOTLINE in answer) == (row["trade"] in URGENT) for row, answer in pairs),
        "contact copied": sum(row["contact"] in answer for row, answer in pairs),
    }
