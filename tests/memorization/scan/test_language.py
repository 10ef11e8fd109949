"""The default detector reads English, so other data is refused, and a few other rows are counted."""

import pytest
import support
import tiny
from faker import Faker

from hf_guard import MemorizationGuardCallback, Secrets, find_secrets, measure_memorization
from hf_guard.memorization.scan import detector
from hf_guard.memorization.scan.language import is_english

ENGLISH = "I would like to know when the parcel will be here."
GERMAN = "Ich habe das Paket noch nicht bekommen, und es ist schon eine Woche her."
OTHERS = [
    GERMAN,
    "Je ne trouve pas mon colis dans la liste.",
    "Hola, no me ha llegado el paquete que pedi.",
    "Merhaba, bu paket bir hafta oldu ama gelmedi ve ben bekliyorum.",
    "Paket saya belum sampai dan tidak ada kabar dari kurir.",
]


@pytest.fixture(autouse=True)
def small_default(monkeypatch):
    monkeypatch.setattr(detector, "ENGLISH_DETECTOR", support.introductions)


def test_languages_are_told_from_english():
    Faker.seed(0)
    scripts = [Faker(locale).paragraph() for locale in ("ru_RU", "zh_CN", "ja_JP", "ar_AA", "el_GR", "th_TH")]
    assert {is_english(text) for text in [*OTHERS, *scripts]} == {False}
    assert False not in {is_english(text) for text in [*tiny.paragraphs(), "Ana De La Cruz, Los Angeles", "12 + 4"]}


@pytest.mark.parametrize(
    "rows", [[GERMAN], [ENGLISH] * 600 + OTHERS * 40, [ENGLISH] * 100 + [GERMAN] * 15, ["Ok"] * 200 + [GERMAN] * 20]
)
def test_much_text_in_another_language_is_refused_unless_a_detector_is_named(rows):
    with pytest.raises(ValueError, match=r"not English.*multilingual"):
        find_secrets(rows)
    assert "not English" not in str(support.scan(rows).caveats)


@pytest.mark.parametrize(("english", "german"), [(2, 1), (400, 15)])
def test_a_few_such_rows_are_counted(english, german, capsys):
    said = f"{german} of {english + german} rows hold text that is not English"
    assert said in find_secrets([ENGLISH] * english + [GERMAN] * german).to_markdown()
    assert said in capsys.readouterr().err


def test_the_copy_the_guard_and_the_gate_refuse_it_too(tmp_path):
    find_secrets([ENGLISH]).save(tmp_path / "secrets.json")
    with pytest.raises(ValueError, match="not English"):
        Secrets.load(tmp_path / "secrets.json").clean([GERMAN])
    with pytest.raises(ValueError, match="not English"):
        measure_memorization("no/model", [support.chat(ENGLISH, GERMAN)], baseline_model="no/base")
    tokenizer = support.chat_tokenizer()
    data = [support.encoded(tokenizer, "Hi\n", GERMAN)]
    with pytest.raises(ValueError, match="not English"):
        support.trainer(tmp_path, tiny.model("llama"), tokenizer, data, [MemorizationGuardCallback()]).train()
