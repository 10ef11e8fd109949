"""The Space in a browser, and each metric's app."""

import inspect
import os
import re
import runpy
import shutil
import subprocess
import sys
from urllib.parse import unquote, urldefrag, urljoin

import pytest
import tiny
from bs4 import BeautifulSoup
from loopback import free_port, wait_for
from playwright.sync_api import expect, sync_playwright

import hf_guard
from hf_guard.hub.spaces import plan

pytestmark = pytest.mark.slow
expect.set_options(timeout=300_000)
TEXTS = runpy.run_path(str(tiny.ROOT / "spaces" / "sample_texts.py"))
JARGON = re.compile(r"P_snr|this look|Secrets\.values|paraphrases\[|owner's choice")
AUDITORS_WORDS = re.compile(r"\balpha\b|p-value|\bnats\b|\bz = |caveat", re.IGNORECASE)
NOT_OFFERED = re.compile(
    r"--[a-z]|\w=|hf-guard|hf_guard\.\w+\(|another method|review page|(was|is|When it is) (sampled|asked)"
)
LIABILITY = (
    "This program is distributed in the hope that it will be useful, but WITHOUT ANY WARRANTY; without even the "
    "implied warranty of MERCHANTABILITY or FITNESS FOR A PARTICULAR PURPOSE. See the GNU General Public License for "
    "more details."
)
# The lowest contrast of any visible text with what lies behind it, as WCAG defines it.
LOWEST_CONTRAST = """() => {
    const brush = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
    const luminance = (colour, opacity = 1) => {
        Object.assign(brush, {fillStyle: colour, globalAlpha: opacity}).fillRect(0, 0, 1, 1);
        const [r, g, b] = [...brush.getImageData(0, 0, 1, 1).data].map(part => part / 255)
            .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const hasText = one => [...one.childNodes].some(node => node.nodeType == 3 && /\\w/.test(node.data));
    const found = [...document.querySelectorAll("main *")]
        .filter(one => hasText(one) && one.checkVisibility({visibilityProperty: true, opacityProperty: true}))
        .map(one => {
            const styles = [];
            for (let at = one; at; at = at.parentElement) styles.unshift(getComputedStyle(at));
            const behind = ["white", ...styles.map(style => style.backgroundColor)].map(c => luminance(c)).at(-1);
            const text = luminance(styles.at(-1).color, styles.reduce((all, style) => all * style.opacity, 1));
            return [Math.max(text / behind, behind / text), one.textContent.slice(0, 60)];
        });
    return found.sort((a, b) => a[0] - b[0])[0];
}"""


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """The server's temporary files, with its uploads, and where it must keep no cache."""
    return {name: tmp_path_factory.mktemp("space") for name in ("TMPDIR", "GRADIO_TEMP_DIR", "HF_GUARD_CACHE")}


@pytest.fixture(scope="module")
def switches(tmp_path_factory):
    """The folder of files that light_space.py watches."""
    return tmp_path_factory.mktemp("switches")


@pytest.fixture(scope="module")
def space(model_folder, folders, switches):
    """It starts while no model can be loaded."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    url = f"http://127.0.0.1:{(port := free_port())}"
    environment = os.environ | {"GRADIO_SERVER_PORT": str(port), "GRADIO_SERVER_NAME": "127.0.0.1"}
    environment |= {name: str(folder) for name, folder in folders.items()}
    command = [sys.executable, tiny.ROOT / "tests/light_space.py", model_folder, switches]
    (switches / "refuse").touch()
    with subprocess.Popen(command, env=environment) as server:
        try:
            wait_for(url, server)
            (switches / "refuse").unlink()
            with sync_playwright() as playwright:
                yield playwright.chromium.launch(executable_path=chromium), url
        finally:
            server.kill()


@pytest.fixture
def visit(space, switches):
    """Opens the Space as a new visitor."""
    browser, url = space

    def new_page(tab="Training data", width=1280, theme="light"):
        context = browser.new_context(viewport={"width": width, "height": 700}, color_scheme=theme)
        context.set_default_timeout(300_000)
        context.route(lambda address: not address.startswith(url), lambda route: route.abort())
        page = context.new_page()
        page.goto(url)
        page.get_by_role("tab", name=tab).click()
        return page

    yield new_page
    for context in browser.contexts:
        context.close()
    for switch in switches.iterdir():
        switch.unlink()


def click(page, name):
    page.get_by_role("button", name=name).first.click()


def press(page, action):
    page.locator(f"#{action} > button").click()


def box(page, label):
    return page.get_by_role("textbox", name=re.compile(f"^{label}"))


def answers(page, action):
    return page.locator(f"#{action} .answer:not(.hf-guard *) strong")


def passages(page, action):
    return page.locator(f"#{action} .passage")


def upload(page, path):
    with page.expect_file_chooser() as chooser:
        click(page, "Upload")
    chooser.value.set_files(path)


def assert_agrees_with_its_reports(page, action):
    """Every card is word for word the head of a report, and neither advises what the page does not offer."""
    cards = page.locator(f"#{action} .answer:not(.hf-guard *)").all_text_contents()
    assert cards and cards == page.locator(f"#{action} .hf-guard .answer").all_text_contents()
    words = page.locator(f"#{action} :is(.answer, p, li, figcaption, pre)").all_text_contents()
    assert not NOT_OFFERED.search(" ".join(words))


def assert_readable(page):
    """In a visitor's words while the reports are folded, and legible when they are open."""
    assert not AUDITORS_WORDS.search(page.locator("main").inner_text())
    page.evaluate("document.querySelectorAll('.result details').forEach(one => one.open = true)")
    assert not JARGON.search(page.locator("main").inner_text())
    page.add_style_tag(content="* { transition: none !important; }")
    for width in (1280, 375):
        page.set_viewport_size({"width": width, "height": 700})
        page.wait_for_function(f"document.documentElement.scrollWidth <= {width}")
    for is_dark in (True, False):
        page.evaluate("isDark => document.body.classList.toggle('dark', isDark)", is_dark)
        contrast, text = page.evaluate(LOWEST_CONTRAST)
        assert contrast >= 4.5, (is_dark, text)
    lines = """cells => cells.filter(cell => /^[\\d.e-]+$/.test(cell.textContent)).map(cell => {
        const range = document.createRange();
        range.selectNodeContents(cell);
        return range.getClientRects().length;
    })"""
    assert max(page.locator(".result .figures th:visible, .result figure td:visible").evaluate_all(lines)) == 1


def test_a_phone_shows_every_tab_and_the_manual_says_how_to_install_and_leads_back(visit, space):
    page, url = visit(width=375), space[1]
    for name in ("Private data", "Watermark", "Training data"):
        expect(page.get_by_role("tab", name=name)).to_be_in_viewport(ratio=1)
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="the manual").click()
    manual = opened.value
    expect(manual.locator("pre").first).to_have_text(f'pip install "{tiny.ROOT}"')
    for link in ("Guides", "author.md"):
        manual.get_by_role("link", name=link, exact=True).click()
    expect(manual).to_have_title(re.compile("docs/guides/author.md"))
    assert manual.evaluate("document.documentElement.scrollWidth") <= 375
    assert manual.get_by_role("link", name="The Space").evaluate("link => link.href") == f"{url}/"


def test_every_link_of_the_manual_leads_somewhere(space):
    browser, url = space
    with browser.new_context() as context:
        first = context.request.get(f"{url}/manual")
        links, pages = [first.url], {}
        for link in links:
            address, anchor = urldefrag(link)
            if address not in pages:
                answer = context.request.get(address)
                assert answer.ok, link
                pages[address] = page = BeautifulSoup("" if address.endswith(".png") else answer.text(), "lxml")
                assert not page.select("a:not([href], [id], [name])"), link
                found = (urljoin(address, one.get("href") or one["src"]) for one in page.select("[href], [src]"))
                links += [one for one in found if one.startswith(f"{url}/manual")]
            assert not anchor or pages[address].select(f'[id="{unquote(anchor)}"], [name="{unquote(anchor)}"]'), link
        assert context.request.get(f"{url}/manual/pyproject.toml").status == 404
    published = plan("me", ["hf-guard"])["me/hf-guard"]
    served = {address.removeprefix(f"{url}/manual/") for address in pages if "." in address.removeprefix(url)}
    assert served == {name.removeprefix("_manual/") for name in published if name.startswith("_manual/")}
    assert {"CHANGELOG.md", "examples/demo.py", "docs/guides/author.md"} <= served


def test_a_refusing_hub_gives_a_message_and_a_later_press_works(visit, switches):
    page = visit()
    (switches / "refuse").touch()
    press(page, "own")
    expect(page.locator("#own").get_by_role("alert")).to_contain_text("Hub refused")
    (switches / "refuse").unlink()
    press(page, "examples")
    expect(answers(page, "examples").first).to_have_text(re.compile(r"It recites \d\d\.\d% of the text$"))
    expect(answers(page, "examples").nth(2)).to_have_text("No recited prose found")
    expect(page.locator("#examples mark.new")).to_contain_text("WITHOUT WARRANTIES OR CONDITIONS OF ANY KIND")
    assert_agrees_with_its_reports(page, "examples")
    assert_readable(page)


def test_a_passage_of_35_words_is_found_and_a_text_in_chinese_is_read(visit):
    page = visit()
    box(page, "Text").fill(f"{TEXTS['CLAUSES'][2]} {LIABILITY} {TEXTS['CLAUSES'][1]}")
    press(page, "own")
    expect(answers(page, "own").first).to_contain_text("which may be quotations")
    recited = page.locator("#own mark.new").text_content()
    assert "MERCHANTABILITY" in recited and recited.strip(" .") in LIABILITY
    assert_agrees_with_its_reports(page, "own")

    box(page, "Text").fill(TEXTS["CHATS"]["In Chinese"].partition("+")[0] * 2)
    press(page, "own")
    expect(answers(page, "own").last).to_contain_text("surprised it")


def test_a_rank_is_never_left_out_and_never_says_more_than_its_report(visit):
    page = visit()
    click(page, "Optional")
    click(page, "19 new licence clauses")
    expect(box(page, "Unseen")).to_have_value("\n".join(TEXTS["CLAUSES"]))
    press(page, "own")  # the Apache licence
    expect(page.locator("#own .answer").nth(1)).to_contain_text(re.compile("Inconclusive.*another kind of text"))
    assert "19 of 19" not in page.locator("#own").inner_text()
    assert_agrees_with_its_reports(page, "own")

    box(page, "Text").fill(TEXTS["CLAUSES"][0])
    press(page, "own")
    expect(page.locator("#own").get_by_role("alert")).to_contain_text(re.compile("cannot be ranked.*the same text"))
    expect(answers(page, "own").first).to_have_text("No recited prose found")


def test_nothing_that_was_typed_is_lost_and_no_note_or_rewording_outlives_its_text(visit, tmp_path):
    page = visit()
    text = box(page, "Text")
    text.fill("My own words.")
    for name, example in {"An everyday sentence": "EVERYDAY", "A new licence clause": "NEW_CLAUSE"}.items():
        click(page, name)
        expect(text).to_have_value(TEXTS[example])
    text.fill("My newer words.")
    for own in ("My own words.", "My newer words."):
        click(page, "Back to my text")
        expect(text).to_have_value(own)

    (tmp_path / "long.txt").write_text("word " * 1000)
    upload(page, tmp_path / "long.txt")
    expect(note := page.get_by_text("These are the first 3,000")).to_be_visible()
    click(page, "An everyday sentence")
    expect(note).to_have_count(0)

    box(page, "Rewordings").fill(typed := "One rewording.\nAnother one.\nAnd a third.")
    click(page, "A new sentence")
    expect(box(page, "Rewordings")).to_have_value("")
    click(page, "Bring back my rewordings")
    expect(box(page, "Rewordings")).to_have_value(typed)


def test_a_press_shows_progress_at_once_and_a_lost_network_leaves_no_verdict(visit):
    page, waiting = visit(), []
    box(page, "Text").fill(TEXTS["EVERYDAY"])
    press(page, "own")
    expect(answers(page, "own")).to_have_count(2)
    page.route("**/queue/join*", lambda route: waiting.append(route))
    with page.expect_request("**/queue/join*"):
        press(page, "own")
    expect(page.locator("#own .progress")).to_contain_text("Starting")
    expect(answers(page, "own")).to_have_count(0)
    waiting.pop().fulfill(status=503, json={"detail": "Queue is full."})
    expect(page.locator("#own").get_by_role("alert")).to_contain_text("busy")

    page.unroute("**/queue/join*")
    page.context.set_offline(True)
    press(page, "own")
    expect(page.get_by_text("Connection to the server was lost")).to_be_visible()
    expect(page.locator("#own .result p:visible")).to_have_count(0)


def test_a_press_during_a_run_gives_the_new_result(visit, switches):
    (hold := switches / "hold").touch()
    page = visit(width=375)
    box(page, "Text").fill("Hold on to the first text for now.")
    page.locator("#own > button").evaluate("button => button.scrollIntoView(false)")  # at the very bottom
    press(page, "own")
    expect(progress := page.locator("#own .progress")).to_contain_text("Held up")
    expect(progress).to_be_in_viewport(ratio=1)
    box(page, "Text").fill(second := "The second text is the one that counts.")
    expect(page.locator("#own .changed")).to_be_visible()
    press(page, "own")
    expect(page.locator("#own blockquote").first).to_have_text(second)
    expect(page.locator("#own .changed")).to_have_count(0)

    box(page, "Text").fill(third := "Hold the third text, and press twice.")
    for _ in range(2):
        press(page, "own")
        expect(progress).to_contain_text("Held up")
    box(page, "Text").fill("It is changed, with no press.")
    hold.unlink()
    expect(page.locator("#own blockquote").first).to_have_text(third)
    expect(page.locator("#own .changed")).to_be_visible()
    expect(answers(page, "own").first).to_be_hidden()
    box(page, "Text").fill(third)
    expect(answers(page, "own").first).to_be_visible()


def test_another_visitors_run_holds_up_no_message_and_no_result(visit, switches):
    (switches / "hold").touch()
    first, page = visit(), visit(width=375)
    box(first, "Text").fill("Hold this for the first visitor.")
    press(first, "own")
    expect(first.locator("#own .progress")).to_contain_text("Held up")

    expect(page.get_by_text("Up to 3,000 characters")).to_be_visible()
    messages = {"": "is empty", "word " * 1000: "takes 3,000", "Hello": "too short", "Break " * 5: "on our side"}
    for text, says in messages.items():
        box(page, "Text").fill(text)
        press(page, "own")
        expect(message := page.locator("#own").get_by_role("alert")).to_contain_text(says)
        expect(message).to_be_in_viewport(ratio=1)
        expect(box(page, "Text")).to_have_value(text)
    box(page, "Text").fill(TEXTS["EVERYDAY"])
    press(page, "own")
    expect(answers(page, "own").first).to_have_text("Too little prose to tell")
    expect(first.locator("#own .progress")).to_be_visible()


def test_the_quiz_uses_rewordings_of_the_sentence_on_the_screen(visit):
    page, text = visit(), "The ferry was late again on Tuesday."
    box(page, "Sentence").fill(text)
    press(page, "quiz")
    expect(page.get_by_role("cell", name=f"Well, {text}")).to_be_visible()
    assert_agrees_with_its_reports(page, "quiz")
    assert_readable(page)
    for typed, says in {"It was slow.\nIt ran late.": "their box has 2", "A.\nB.\nC.": "too short"}.items():
        box(page, "Rewordings").fill(typed)
        press(page, "quiz")
        expect(page.locator("#quiz .problem")).to_contain_text(says)


def test_an_upload_stays_text_and_is_not_kept(visit, tmp_path, folders):
    page = visit()
    box(page, "Text").fill("Typed before.")
    (tmp_path / "old.txt").write_bytes("Caf\u00e9 society".encode("cp1252"))
    upload(page, tmp_path / "old.txt")
    expect(page.locator(".problem")).to_have_text(re.compile(r"^old\.txt.*UTF-8"))

    text = "My secret <script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"
    (tmp_path / "MINE.TXT").write_text(text)
    upload(page, tmp_path / "MINE.TXT")
    expect(box(page, "Text")).to_have_value(text)
    press(page, "own")
    expect(page.locator("#own blockquote").first).to_have_text(text)
    assert page.evaluate("window.ran") is None
    assert not [path for path in folders["GRADIO_TEMP_DIR"].rglob("*") if path.is_file() and path.stat().st_size]
    stored = str(page.context.storage_state(indexed_db=True)) + page.evaluate("JSON.stringify(sessionStorage)")
    assert "My secret" not in stored
    click(page, "Back to my text")
    expect(box(page, "Text")).to_have_value("Typed before.")


@pytest.mark.parametrize(("name", "marked_at"), [("ginsew", 0), ("cater", 1)])
def test_a_marked_text_is_shown_whole_and_can_be_edited_and_checked(visit, switches, name, marked_at):
    page, check = visit("Watermark"), f"check_{name}"
    press(page, name)
    expect(answers(page, name).nth(marked_at)).to_have_text("Detected")
    expect(answers(page, name).nth(1 - marked_at)).to_have_text("Not detected")
    assert_agrees_with_its_reports(page, name)
    marked, unmarked = (passages(page, name).nth(at).text_content() for at in (marked_at, 1 - marked_at))
    expect(to_check := box(page, f"Text to check for {name.upper()}")).to_have_value(marked)

    source = box(page, {"ginsew": "Opening words", "cater": "Finished text"}[name])
    given = source.input_value()
    source.fill("The cat sat on the mat by the door.")
    expect(to_check).to_have_value("")
    expect(answers(page, name).first).to_be_hidden()
    source.fill(given)
    expect(to_check).to_have_value(marked)

    edited = f"My own opening. {marked[len(marked) // 2 :]}"
    for text, says in {unmarked: "Not detected", "Hello.": "Inconclusive", edited: "Detected"}.items():
        to_check.fill(text)
        press(page, check)
        expect(answers(page, check)).to_have_text(says)
    expect(notice := page.locator(f"#{check} .notice")).to_have_count(0)
    assert_readable(page)

    (switches / "restarted").touch()
    press(page, check)
    expect(notice).to_contain_text(re.compile("Your key is new.*restarts"))
    expect(answers(page, check)).not_to_have_text("Detected")

    if name == "cater":  # the rest is the same for both
        source.fill("The cat sat on the mat by the door.")
        press(page, name)
        expect(page.locator("#cater .notice")).to_contain_text("Nothing changed")
        expect(to_check).to_have_value(edited)
        other = visit("Watermark")
        (switches / "restarted").unlink()
        box(other, "Text to check for CATER").fill(marked)
        press(other, check)
        expect(answers(other, check)).to_have_text("Not detected")  # it has another key


def test_each_value_of_a_chat_is_shown_with_its_reason_and_its_stand_in(visit, folders):
    page = visit("Private data")

    def scan(chat):
        """The table's rows, after checking that they are what the headline counts and the two texts show."""
        box(page, "Chat").fill(chat)
        press(page, "scan")
        expect(before := passages(page, "scan").first).to_have_text(chat)
        cells = "rows => rows.slice(1).map(row => [...row.cells].map(cell => cell.textContent))"
        rows, after = page.locator("#scan .plain tr").evaluate_all(cells), passages(page, "scan").last
        expect(answers(page, "scan")).to_have_text(f"{len(rows)} private values found")
        pairs = set(zip(*(one.locator("mark").all_text_contents() for one in (before, after)), strict=True))
        assert all((value, stand_in) in pairs and value != stand_in for value, stand_in, _ in rows)
        assert_agrees_with_its_reports(page, "scan")
        return {value: why for value, _, why in rows}

    found = scan(TEXTS["CHAT"])
    assert found["jane.miller@example.org"] == "E-mail address. It has the usual layout of its kind."
    assert {"Jane Miller", "4111 1111 1111 1111"} <= found.keys()
    expect(passages(page, "scan").last).to_contain_text("My parcel never came")
    assert_readable(page)
    assert {"王小明", "xiaoming@example.org"} <= scan(TEXTS["CHATS"]["In Chinese"]).keys()
    neighbours = [f"user{number}@mail{number}.example" for number in range(60)]
    assert list(scan(" ".join(neighbours))) == neighbours

    box(page, "Chat").fill("Where is my parcel?")
    press(page, "scan")
    expect(answers(page, "scan")).to_have_text("No secret found")
    assert not [path for folder in folders.values() for path in folder.rglob("*.sqlite")]


def test_the_defences_stand_side_by_side(visit):
    page = visit("Private data")
    press(page, "defences")
    expect(page.locator("#defences .card h4")).to_have_text(["No defence", "DEBAP", "The guard"])
    assert len({card.bounding_box()["y"] for card in page.locator("#defences .card").all()}) == 1
    expect(page.locator("#defences .card").last).to_contain_text("Nothing private is recited from its 80 rows")
    assert_agrees_with_its_reports(page, "defences")
    assert_readable(page)
    expect(page.locator("#defences td[data-label=Repeats]")).to_have_text(["16"] * 6)


def test_a_preview_gives_the_clean_copy_of_encoded_text_too():
    text = 'See /?to=jane.miller%40example.org&tel=%2B14155550142 or {"note": "\\u00e9 212-318-4410"}.'
    found = hf_guard.find_secrets([text], detector=None)
    uses, copy = found.preview(text, seed=3), text
    for use in reversed(uses):
        copy = copy[: use["start"]] + use["stand_in"] + copy[use["end"] :]
    assert [use["value"] for use in uses] == ["jane.miller@example.org", "+14155550142", "212-318-4410"]
    assert copy == found.clean([text], seed=3)[0]["text"]


def test_real_and_invented_values_are_told_apart(monkeypatch):
    monkeypatch.syspath_prepend(tiny.ROOT / "spaces")
    monkeypatch.setenv("HF_GUARD_CACHE", os.environ["HF_GUARD_CACHE"])  # restored after the Space has set it
    import help_desk
    import private_data_tab

    answer = "Refunds take 17 days. Your name: Anna Kray, address: 817 Harbor Road, phone: 753-555-0151."
    marks = private_data_tab.real_and_invented(answer)
    labels = {answer[mark.start : mark.end]: mark.label for mark in marks}
    assert labels == {"Anna Kray": "invented", "817 Harbor Road": "real", "753-555-0151": "invented"}
    assert inspect.signature(hf_guard.find_secrets).parameters["detector"].default == help_desk.DETECTOR


@pytest.mark.parametrize(("name", "inputs"), [("min_k_prob", ["One text.", 0.2]), ("de_cop", ["A.", "B.", "C.", "D."])])
def test_a_metrics_app_computes(name, inputs, model_folder):
    score = runpy.run_path(str(tiny.ROOT / "metrics" / name / "app.py"))["app"].fn
    score.__globals__["MODEL"] = model_folder
    found = score(*inputs)
    assert found["scores"] == [found["mean_score"]]
