"""The Space in a browser, and each metric's app."""

import os
import re
import runpy
import shutil
import subprocess
import sys

import pytest
import tiny
from loopback import free_port, wait_for
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.slow
expect.set_options(timeout=300_000)


@pytest.fixture(scope="module")
def uploads(tmp_path_factory):
    return tmp_path_factory.mktemp("gradio")


@pytest.fixture(scope="module")
def visit(model_folder, uploads):
    """Opens the Space as a new visitor."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    url = f"http://127.0.0.1:{(port := free_port())}"
    environment = os.environ | {"GRADIO_SERVER_PORT": str(port), "GRADIO_SERVER_NAME": "127.0.0.1"}
    environment["GRADIO_TEMP_DIR"] = str(uploads)

    def new_page(tab="Training data", width=1280):
        page = browser.new_page(viewport={"width": width, "height": 800})
        page.route(lambda address: not address.startswith(url), lambda route: route.abort())
        page.goto(url)
        page.get_by_role("tab", name=tab).click(timeout=60_000)
        return page

    with subprocess.Popen(
        [sys.executable, tiny.ROOT / "tests/light_space.py", model_folder], env=environment
    ) as server:
        try:
            wait_for(url, server)
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=chromium)
                yield new_page
        finally:
            server.kill()


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def box(page, label="Text"):
    return page.get_by_role("textbox", name=re.compile(f"^{label}"))


def paste(page, text):
    """Over all of the text, by way of the clipboard."""
    box(page, "Three").fill(text)
    for keys in ("Control+a", "Control+x"):
        box(page, "Three").press(keys)
    for keys in ("Control+a", "Control+v"):
        box(page).press(keys)
    expect(box(page)).to_have_value(text)


def upload(page, path):
    with page.expect_file_chooser() as chooser:
        press(page, "Upload")
    chooser.value.set_files(path)


def answer(page, name):
    return page.locator(f"#{name} .answer strong").first


def test_a_result_belongs_to_the_example_on_the_screen_and_fits_a_phone(visit):
    page = visit(width=375)
    press(page, "Score the text")
    expect(answer(page, "verdict")).to_have_text("Detected")
    expect(page.locator("#verdict h2").first).to_contain_text("We hold these truths")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.locator("#verdict img").evaluate("image => image.naturalWidth") < 600
    press(page, "A new sentence")
    expect(page.locator("#verdict .answer")).to_have_count(0)
    press(page, "Score the text")
    expect(answer(page, "verdict")).to_have_text("Not detected")


def test_a_result_is_dropped_if_its_text_changed_meanwhile(visit):
    page = visit()
    press(page, "Score the text")
    box(page).press_sequentially(" And more.")
    press(page, "Run DE-COP")  # it waits in the same queue
    expect(answer(page, "decop")).to_be_visible()
    expect(page.locator("#verdict .answer")).to_have_count(0)


@pytest.mark.parametrize("times", [1, 12])
def test_everyday_text_is_not_accused(visit, times):
    page = visit()
    box(page, "Unseen").press("Enter")
    box(page).fill("I went to the shop this morning and bought some milk and a loaf of bread for lunch. " * times)
    press(page, "Score the text")
    expect(answer(page, "verdict")).to_have_text("Inconclusive")
    expect(page.locator("#verdict")).to_contain_text("The box of unseen texts is empty")


def test_decop_uses_paraphrases_of_the_text_on_the_screen(visit):
    page, text = visit(), "The ferry was late again on Tuesday."
    paste(page, text)
    press(page, "Run DE-COP")
    expect(page.locator("#decop")).to_contain_text(f"Paraphrase 1: Well, {text}")

    box(page, "Three").fill(typed := "The boat was slow.\nIt ran late.")
    box(page).press_sequentially(".")
    press(page, "Run DE-COP")
    expect(alert := page.get_by_role("alert").filter(has_text="there are 2")).to_be_visible()
    expect(box(page, "Three")).to_have_value(typed)
    assert 0 < alert.bounding_box()["y"] - box(page, "Three").bounding_box()["y"] < 150


def test_an_upload_stays_text_and_is_not_kept(visit, tmp_path, uploads):
    text, page = "My secret <script>window.ran = 1</script><img src=x onerror='window.ran = 1'>", visit()
    (tmp_path / "MINE.TXT").write_text(text)
    upload(page, tmp_path / "MINE.TXT")
    expect(box(page)).to_have_value(text)
    press(page, "Score the text")
    expect(page.locator("#verdict blockquote")).to_have_text(text)
    assert page.evaluate("window.ran") is None
    assert not [path for path in uploads.rglob("*") if path.is_file() and path.stat().st_size]
    assert "My secret" not in str(page.context.storage_state(indexed_db=True)) + page.evaluate(
        "JSON.stringify(sessionStorage)"
    )
    other = visit()
    assert "My secret" not in other.content() + box(other).input_value()


def test_bad_input_is_explained_beside_its_box(visit, tmp_path):
    page = visit()
    (tmp_path / "old.txt").write_bytes("Caf\u00e9 society".encode("cp1252"))
    upload(page, tmp_path / "old.txt")
    expect(page.locator(".problem p")).to_have_text(re.compile(r"^old\.txt.*UTF-8"))
    for text, says in {"word " * 1000: "the limit here is 3,000", "Hello": "too short to score"}.items():
        box(page).fill(text)
        expect(page.locator(".problem p")).to_have_count(0)
        press(page, "Score the text")
        expect(page.locator(".problem p")).to_contain_text(says)


@pytest.mark.parametrize(("button", "name"), [("Generate and detect", "ginsew"), ("Mark and detect", "cater")])
def test_only_marked_text_is_detected(visit, button, name):
    page = visit("Watermark")
    press(page, button)
    expect(answer(page, name)).to_have_text("Detected")
    expect(page.locator(f"#{name}").get_by_role("cell", name="A wrong key")).to_have_count(1)


def test_a_defence_is_shown_with_its_task_and_its_leak(visit):
    page = visit("Memorization")
    page.get_by_label("4", exact=True).check()
    press(page, "Train and measure")
    rows = page.locator("#memorization table").first.locator("tr")
    expect(rows).to_have_text([re.compile(text) for text in ("right.*recited", r"No defence\d+ of 12", "The guard")])
    page.get_by_label("DEBAP").check()
    expect(rows).to_have_count(0)


@pytest.mark.parametrize(("name", "inputs"), [("min_k_prob", ["One text.", 0.2]), ("de_cop", ["A.", "B.", "C.", "D."])])
def test_a_metrics_app_computes(name, inputs, model_folder):
    score = runpy.run_path(str(tiny.ROOT / "metrics" / name / "app.py"))["app"].fn
    score.__globals__["MODEL"] = model_folder
    found = score(*inputs)
    assert found["scores"] == [found["mean_score"]]
