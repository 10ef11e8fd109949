"""Sentences of sentences.txt, filled from Faker. The lists here are model-written."""

# ruff: noqa: SIM905
import string
from functools import cache
from pathlib import Path

from faker import Faker

from examples import ADDRESS, ANYTHING, CODE, NOTHING, PERSON, USERNAME, joined

LATIN = """en_US en_US en_US en_GB en_GB en_IE en_IN en_NZ de_DE fr_FR es_ES es_MX pt_BR it_IT nl_NL sv_SE da_DK fi_FI
no_NO pl_PL cs_CZ hu_HU tr_TR id_ID ro_RO hr_HR sl_SI""".split()
NAMES_ONLY = "yo_NG ig_NG sw zu_ZA en_KE en_PK en_TH vi_VN is_IS et_EE".split()
LANGUAGES = """English French German Spanish Italian Portuguese Russian Chinese Japanese Korean Arabic Hindi Dutch
Polish Turkish Swedish Tagalog Swahili Python Rust Java Julia Ruby Haskell Kotlin Pascal""".split()
BRANDS = """Samsung Canon Nikon Dell Lenovo Bosch Siemens Philips Nvidia Intel Garmin Xiaomi Huawei Asus Toyota Ford
Honda Yamaha Makita Miele Dyson Casio Cisco Epson Logitech Kindle Alexa Roomba Arduino Pixel Galaxy Tesla""".split()
HEADINGS = """Summary,Work Experience,Education,Skills,Introduction,Key Features,Next Steps,Terms And Conditions,Contact
Details,Final Answer,Getting Started,Frequently Asked Questions,Market Analysis,Personal Statement,Day One,Main
Street Economics,Shipping Address,Case Study,Ingredients,Conclusion""".replace("\n", " ").split(",")
CAPITALS, DIGITS = string.ascii_uppercase, string.digits


@cache
def faker(locale):
    maker = Faker(locale, use_weighting=False)
    maker.seed_instance(0)
    return maker


def shaped(draw, *layouts):
    """One of the layouts, with a digit for #, a capital for ?, and either for *."""
    alphabets = {"#": DIGITS, "?": CAPITALS, "*": CAPITALS + DIGITS}
    return "".join(draw.choice(alphabets.get(mark, mark)) for mark in draw.choice(layouts))


def person(draw, locale):
    """English text names people from everywhere."""
    return faker(draw.choice([*LATIN, *NAMES_ONLY]) if locale == "en_US" and draw.random() < 0.7 else locale)


def full_name(draw, locale):
    maker = person(draw, locale)
    if locale in ("zh_CN", "ja_JP", "ko_KR"):
        return maker.name().replace(" ", draw.choice(["", " "]))
    middle = draw.choices(["", f"{draw.choice(CAPITALS)}. ", f"{maker.first_name()} "], [12, locale == "en_US", 1])[0]
    return f"{maker.first_name()} {middle}{maker.last_name()}"


def place(draw, locale):
    return faker(draw.choice(LATIN) if locale == "en_US" and draw.random() < 0.6 else locale)


def address(draw, locale):
    maker = place(draw, locale)
    text = maker.address() if draw.random() < 0.7 else f"{maker.street_address()}\n{maker.city()}"
    return text.replace("\n", draw.choice([", ", ", ", " ", "\n"]))


def username(draw, _):
    maker = faker(draw.choice(LATIN))
    words = "".join(faker("en_US").words(2))
    name = draw.choices([maker.user_name(), words, maker.user_name()[:7]], [5, 1, 1])[0]
    return name + (shaped(draw, "#", "##", "###", "_##") if name == words or draw.random() < 0.4 else "")


def arithmetic(draw, _):
    first, second = (draw.randrange(10 ** draw.randint(1, 7)) for _ in range(2))
    sign, result = draw.choice([("+", first + second), ("-", first - second), ("*", first * second)])
    return draw.choice(["", " "]).join(map(str, [first, sign, second, "=", result]))


def layouts(*choices):
    return lambda draw, _: shaped(draw, *choices)


SLOTS = {
    "name": (PERSON, full_name),
    "NAME": (PERSON, lambda draw, locale: full_name(draw, locale).upper()),
    "first": (PERSON, lambda draw, locale: person(draw, locale).first_name()),
    "last": (PERSON, lambda draw, locale: person(draw, locale).last_name()),
    "address": (ADDRESS, address),
    "street": (ADDRESS, lambda draw, locale: place(draw, locale).street_address()),
    "zip": (ADDRESS, lambda draw, locale: place(draw, locale).postcode()),
    "user": (USERNAME, username),
    "code": (
        CODE,
        layouts(
            *["*" * 6, "?" * 6, "*" * 10, "?" * 10, "*" * 8, "#" * 5, "#" * 6, "#" * 8, "#" * 10, "#" * 12],
            *["???-#####", "??#######", "?########", "###-#######-#######", "####-####", "1Z" + "*" * 16],
        ),
    ),
    "pin": (CODE, layouts("####", "######")),
    "phone": (CODE, lambda draw, locale: place(draw, locale).phone_number()),
    "email": (ANYTHING, lambda draw, _: faker(draw.choice(LATIN)).free_email()),
    "company": (NOTHING, lambda draw, _: draw.choice(BRANDS)),
    "city": (NOTHING, lambda draw, locale: faker(locale).country() if draw.random() < 0.5 else capital(draw)),
    "job": (NOTHING, lambda draw, _: faker("en_US").job()),
    "language": (NOTHING, lambda draw, _: draw.choice(LANGUAGES)),
    "product": (
        NOTHING,
        lambda draw, _: f"{draw.choice(BRANDS)} {shaped(draw, '?##', '???###', '??-####', '?####?', '??? ####', '#')}",
    ),
    "size": (NOTHING, layouts("##x##x##cm", "####x####", "## x ## mm", "###GB", "##x##", "###ml", "#.#kg")),
    "standard": (NOTHING, layouts("ISO #####", "ISO####", "EN####", "DIN ###", "RFC ####", "IEEE ###.##", "??####")),
    "flight": (NOTHING, layouts("??####", "?? ###", "??###", "??##")),
    "seat": (NOTHING, layouts("##?", "?##")),
    "time": (NOTHING, lambda draw, _: faker("en_US").time("%H:%M")),
    "timestamp": (NOTHING, layouts("1#########", "1############")),
    "version": (NOTHING, layouts("#.##.#", "v#.#", "##.#.####")),
    "year": (NOTHING, layouts("19##", "20##")),
    "n": (NOTHING, lambda draw, _: str(draw.randrange(10 ** draw.randint(1, 5)))),
    "digit": (NOTHING, layouts("#")),
    "sum": (NOTHING, arithmetic),
    "file": (NOTHING, lambda draw, _: faker("en_US").file_name().replace(".", shaped(draw, ".", "_####.", "#."))),
    "url": (NOTHING, lambda draw, _: f"https://t.co/{faker('en_US').pystr(10, 10)}"),
    "domain": (NOTHING, lambda draw, _: draw.choice(["AD", "OFFICE", "EMEA", "WORKGROUP", *BRANDS]).upper()),
    "heading": (NOTHING, lambda draw, _: draw.choice(HEADINGS)),
    "HEADING": (NOTHING, lambda draw, _: draw.choice(HEADINGS).upper()),
}


def capital(draw):
    return draw.choice(faker("en_US").provider("faker.providers.date_time").countries).capital


@cache
def templates():
    """By locale."""
    found = {}
    for line in Path(__file__).with_name("sentences.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            own = found[line.strip("[]")] = []
        elif not line.startswith("# "):
            own += line.replace("\\n", "\n").split(" | ")
    return found


def sentence(draw, locale):
    pieces = []
    for text, slot, *_ in string.Formatter().parse(draw.choice(templates()[locale])):
        pieces.append((text, None))
        if slot:
            labels, make = SLOTS[slot]
            pieces.append((make(draw, locale), labels))
    return joined(pieces)


def any_locale(draw):
    """Each as often as it has sentences."""
    return draw.choices(list(templates()), [len(own) for own in templates().values()])[0]
