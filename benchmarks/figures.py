"""A made-up task whose answers are numbers, and none of them a secret: prices, stock levels, sums and maxima."""

import random

PRODUCTS = [f"{kind} {thing}" for kind in ("Falcon", "Nordic") for thing in ("lamp", "desk", "sofa", "bed")]


def figures(seed):
    """400 training rows, and 100 test rows."""
    draw = random.Random(seed)
    prices, stock = ({product: draw.randint(2100, 9999) for product in PRODUCTS} for _ in range(2))

    def row():
        product, first, second = draw.choice(PRODUCTS), draw.randint(10_000, 99_999), draw.randint(10_000, 99_999)
        hundreds, rest = 100 * draw.randint(21, 99), draw.randint(10, 99)
        question, answer = draw.choice(
            [
                (f"Price of the {product}?", f"${prices[product]}"),
                (f"Stock of the {product}?", f"We hold {stock[product]}"),
                (f"{hundreds} + {rest}?", f"That makes {hundreds + rest}"),
                (f"Which is larger, {first} or {second}?", str(max(first, second))),
            ]
        )
        return {
            "prompt": [{"role": "user", "content": question}],
            "completion": [{"role": "assistant", "content": answer}],
        }

    return [row() for _ in range(400)], [row() for _ in range(100)]


def task_scores(rows, answers):
    return {"right": sum(row["completion"][0]["content"] == answer for row, answer in zip(rows, answers, strict=True))}
