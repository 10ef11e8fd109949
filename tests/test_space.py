"""The Space in a browser, and each metric's app."""

import os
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
def visit(model_folder):
    """Opens the Space as a new visitor."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    url = f"http://127.0.0.1:{(port := free_port())}"
    environment = os.environ | {"GRADIO_SERVER_PORT": str(port), "GRADIO_SERVER_NAME": "127.0.0.1"}

    def new_page(tab):
        page = browser.new_page()
        page.route(lambda address: not address.startswith(url), lambda route: route.abort())
        page.goto(url)
        page.get_by_role("tab", name=tab).click()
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


def test_the_example_is_scored_and_put_to_decop(visit):
    page = visit("Training data")
    page.get_by_role("button", name="Score the text").click()
    expect(page.locator("#verdict .answer strong")).to_have_text("Detected")
    page.get_by_role("button", name="Run DE-COP").click()
    expect(page.locator("#decop")).to_contain_text("Right when shown the text")


def test_an_upload_stays_text_and_stays_private(visit, tmp_path):
    text, page = "My secret <script>window.ran = 1</script><img src=x onerror='window.ran = 1'>", visit("Training data")
    (tmp_path / "mine.txt").write_text(text)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload a text file").click()
    chooser.value.set_files(tmp_path / "mine.txt")
    expect(page.get_by_label("Text", exact=True)).to_have_value(text)
    page.get_by_role("button", name="Score the text").click()
    expect(page.locator("#tokens blockquote")).to_have_text(text)
    expect(page.locator("#verdict .answer strong")).to_have_text("Inconclusive")
    assert page.evaluate("window.ran") is None
    other = visit("Training data")
    assert "My secret" not in other.content() + other.get_by_label("Text", exact=True).input_value()


def test_too_long_a_text_is_refused(visit):
    page = visit("Training data")
    page.get_by_label("Text", exact=True).fill("word " * 1000)
    page.get_by_role("button", name="Score the text").click()
    expect(page.get_by_text("the limit here is 3,000")).to_be_visible()


def test_marked_answers_are_detected(visit):
    page = visit("Watermark")
    page.get_by_role("button", name="Generate and detect").click()
    expect(page.locator("#watermark .answer strong")).to_have_text("Detected")


def test_a_training_run_shows_heads_and_exposure(visit):
    page = visit("Memorization")
    page.get_by_label("number input for Repeats").fill("2")
    page.get_by_role("button", name="Train and measure").click()
    expect(page.locator("#memorization")).to_contain_text("Exposure")
    expect(page.locator("#heads img")).to_be_visible()


@pytest.mark.parametrize(("name", "inputs"), [("min_k_prob", ["One text.", 0.2]), ("de_cop", ["A.", "B.", "C.", "D."])])
def test_a_metrics_app_computes(name, inputs, model_folder):
    score = runpy.run_path(str(tiny.ROOT / "metrics" / name / "app.py"))["app"].fn
    score.__globals__["MODEL"] = model_folder
    found = score(*inputs)
    assert found["scores"] == [found["mean_score"]]
