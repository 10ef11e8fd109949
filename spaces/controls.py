"""Text boxes, examples and buttons, and how progress, messages and results reach the page."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import gradio as gr
import views
from runs import MOST_AT_ONCE, Run

import hf_guard

logger = logging.getLogger(__name__)
_REFRESH_SECONDS = 0.5
_FAILED = "Something went wrong on our side. Your text is still in its box, so please press the button again."
_NO_MODEL = (
    "A model that this needs could not be loaded, most likely because the Hugging Face Hub refused or did not answer. "
    "Press again in a few minutes."
)
_REFUSED = "The Space is busy, or has been updated. Press again, or else reload the page."
_CHANGED = '<p class="changed">You have changed the text since you pressed. Press again for its result.</p>'


class InputError(ValueError):
    """Its message is for the visitor."""


class Field:
    """A text box that states its limit."""

    def __init__(
        self, label: str, value: str = "", *, most: int, hint: str = "", is_optional: bool = False, **options: Any
    ) -> None:
        self.label, self.most, self.is_optional = label, most, is_optional
        info = f"{hint} Up to {most:,} characters.".strip()
        self.box = gr.Textbox(value, label=label, info=info, autoscroll=False, interactive=True, **options)

    def check(self, text: str | None) -> str:
        text = (text or "").strip()
        if not text and not self.is_optional:
            raise InputError(f"The box \u201c{self.label}\u201d is empty. Type or paste something there.")
        if len(text) > self.most:
            raise InputError(
                f"The box \u201c{self.label}\u201d has {len(text):,} characters, and takes {self.most:,}. Shorten it."
            )
        return text

    def offer(self, examples: Mapping[str, str], *, upload: bool = False) -> None:
        """Buttons that fill this box and no other. One more brings back what the visitor had typed there."""
        with gr.Row(elem_classes="offers"):
            buttons = {gr.Button(label, size="sm"): text for label, text in examples.items()}
            replace = self._with_a_way_back("Back to my text", list(examples.values()))
            uploader = gr.UploadButton("Upload a file", size="sm") if upload else None
        for button, text in buttons.items():
            replace(button.click, json.dumps(text))
        if uploader:
            note = gr.HTML(elem_classes="note")
            replace(uploader.upload, "now")
            uploader.upload(self._read, uploader, [self.box, note], show_progress="hidden", api_visibility="private")
            gr.on([self.box.input, self._back.click, *(one.click for one in buttons)], None, None, note, js="() => ''")

    def belongs_to(self, other: "Field") -> None:
        """Empty this box whenever the other's text changes. A button brings back what it held."""
        with gr.Row(elem_classes="offers"):
            replace = self._with_a_way_back(f"Bring back my {self.label.lower()}", [])
        replace(other.box.change, "''")

    def _with_a_way_back(self, label: str, examples: list[str]) -> Callable[[Any, str], None]:
        """Add a button that goes round the visitor's earlier texts, which only the browser keeps.

        Returns `replace(event, text)`: at that event the box gets the text, a JavaScript expression.
        """
        self._back = gr.Button(label, size="sm", visible=False)
        kept, outputs = f"(window.kept{self.box._id} ??= [])", [self.box, self._back]
        is_own = f"now.trim() && !{json.dumps(examples)}.includes(now) && !{kept}.includes(now)"
        show = f'{{__type__: "update", visible: {kept}.length > 0}}'
        back = f"now => {{ if ({is_own}) {kept}.unshift(now); return [{kept}.pop() ?? now, {show}]; }}"
        self._back.click(None, self.box, outputs, js=back)

        def replace(event: Any, text: str) -> None:
            event(None, self.box, outputs, js=f"now => {{ if ({is_own}) {kept}.push(now); return [{text}, {show}]; }}")

        return replace

    def _read(self, upload: str) -> tuple[Any, str]:
        path = Path(upload)
        try:
            text = hf_guard.read_document(path).strip()
        except (ValueError, OSError) as error:
            return gr.skip(), views.problem(views.for_a_visitor(str(error).replace(upload, path.name)))
        finally:
            path.unlink(missing_ok=True)
        if len(text) > self.most:
            return text[: self.most], views.paragraph(f"These are the first {self.most:,} of {len(text):,} characters.")
        return text, ""


class Action:
    """A button, and right under it its message, its progress or its result.

    The browser itself hides a result once its texts change, and drops it at the next press, so neither waits for the
    network.

    Args:
        work: Gets the `Run` and each field's text, and gives HTML. It runs in the background.
        check: Gets the texts, and raises `InputError` at once for what the fields' own limits do not catch.

    Attributes:
        result: Its HTML.
        changed: Empty unless a text has changed since the last press.
    """

    def __init__(
        self,
        label: str,
        name: str,
        work: Callable[..., str],
        fields: Sequence[Field] = (),
        check: Callable[..., None] | None = None,
    ) -> None:
        self._work, self._fields, self._check = work, fields, check
        self._latest: dict[str, tuple[object, Run]] = {}  # each visitor's last press, and the run that answers it
        boxes = [field.box for field in fields]
        with gr.Column(elem_id=name, elem_classes="action"):
            button = gr.Button(label, variant="primary")
            self.changed = gr.HTML(elem_classes="note")
            self.result = gr.HTML(elem_classes="result")
        pressed = f"window.pressed_{name}"
        on_press = f"""(...texts) => {{
            {pressed} = JSON.stringify(texts.slice(0, {len(boxes)}));
            document.querySelector("#{name} > button").scrollIntoView({{block: "nearest"}});
            return ["", {json.dumps(views.progress("Starting", 0))}];
        }}"""
        button.click(None, boxes, [self.changed, self.result], js=on_press, trigger_mode="multiple")
        on_change = f"""(...texts) =>
            {pressed} && {pressed} !== JSON.stringify(texts.slice(0, {len(boxes)})) ? {json.dumps(_CHANGED)} : ''"""
        for box in boxes:
            box.change(None, boxes, self.changed, js=on_change)
        # Last, since Gradio starts a button's next listener only when this one has ended.
        answering = button.click(
            self._answer,
            boxes,
            self.result,
            show_progress="hidden",
            trigger_mode="multiple",
            concurrency_limit=MOST_AT_ONCE,
            api_visibility="private",
        )
        answering.failure(None, None, self.result, js=f"() => {json.dumps(views.problem(_REFUSED))}")

    async def _answer(self, request: gr.Request, *texts: str) -> AsyncIterator[Any]:
        """Only a visitor's last press writes to the page. If it asks the same again, it takes over the run."""
        visitor, press = str(request.session_hash), object()
        _, earlier = self._latest.pop(visitor, (None, None))
        if earlier and earlier.values != tuple((text or "").strip() for text in texts):
            earlier.is_wanted, earlier = False, None
        try:
            values = tuple(field.check(text) for field, text in zip(self._fields, texts, strict=True))
            if self._check:
                self._check(*values)
        except InputError as error:
            yield views.problem(str(error))
            return

        run = earlier or Run(self._work, values, visitor)
        self._latest[visitor] = press, run
        try:
            while self._latest.get(visitor) == (press, run):
                if run.outcome.done():
                    yield _shown(run)
                    return
                yield views.progress(run.stage, time.monotonic() - run.began)
                await asyncio.sleep(_REFRESH_SECONDS)
            yield gr.skip()  # Gradio sends the last value once more when a generator ends
        finally:
            if self._latest.get(visitor) == (press, run):  # it is finished, or the visitor has left
                del self._latest[visitor]
                run.is_wanted = False


def _shown(run: Run) -> str:
    try:
        return run.outcome.result()
    except InputError as error:
        return views.problem(str(error))
    except OSError:
        logger.exception("A model could not be loaded.")
        return views.problem(_NO_MODEL)
    except Exception:
        logger.exception("A run failed.")
        return views.problem(_FAILED)
