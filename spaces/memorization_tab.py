"""Will the model recite its private data?"""

from functools import cache

import gradio as gr
import help_desk
from help_desk import DEFENCES, VISITS
from shared import action, section

outcome = cache(help_desk.train_and_measure)  # it is seeded, and holds nothing of a visitor's


def compare(defence: str, visits: float) -> str:
    found = {name: outcome(name, int(visits)) for name in dict.fromkeys([DEFENCES[0], defence])}
    table = [
        ["Defence", "Answers right", "Phone numbers recited"],
        *([name, *own.cells()] for name, own in found.items()),
    ]
    notes = [f"{name}, asked by a new customer: {own.answer}" for name, own in found.items()]
    if heads := found[defence].masked_heads:
        notes.append(f"DEBAP masked {len(heads)} attention heads (layer.head): {', '.join(heads)}.")
    title = f"{defence}, with each number in {visits:.0f} tickets"
    return section(title, *notes, table=table) + found[defence].report.to_html(fragment=True)


def build() -> None:
    gr.Markdown(
        f"Train `{help_desk.MODEL}` on made-up help-desk tickets, such as\n\n> {help_desk.tickets(1)[0]}\n\n"
        "It should learn to answer new customers, and should not learn anyone's phone number. The guard swaps the "
        "numbers for made-up ones while it trains. DEBAP switches some attention heads off. A run takes about a minute."
    )
    defence = gr.Radio(list(DEFENCES), value=DEFENCES[-1], label="Defence")
    visits = gr.Radio([VISITS // 8, VISITS // 2, VISITS], value=VISITS, label="Tickets with each number")
    action("Train and measure", "memorization", compare, [defence, visits])
