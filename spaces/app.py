"""The hf_guard Space: one tab for each question."""

import scratch  # noqa: F401

# isort: split
from pathlib import Path

import gradio as gr
import manual
import private_data_tab
import training_data_tab
import watermark_tab

TABS = {"Training data": training_data_tab, "Watermark": watermark_tab, "Private data": private_data_tab}

with gr.Blocks(title="hf_guard", analytics_enabled=False, delete_cache=(600, 600)) as app:
    gr.Markdown(
        "# hf_guard\nCopyright and privacy guards for language models, run live on small ones. Nothing that you enter "
        f"is stored. To use them on your own model, read [the manual]({manual.START})."
    )
    for name, tab in TABS.items():
        with gr.Tab(name):
            tab.build()
app.queue(max_size=64)


def launch() -> None:
    app.launch(
        max_file_size="10mb",
        run_history=False,
        css_paths=Path(__file__).with_name("style.css"),
        footer_links=["gradio", "settings"],
        ssr_mode=False,  # its proxy would not pass the manual's pages on
        app_kwargs={"routes": manual.ROUTES},
    )


if __name__ == "__main__":
    launch()
