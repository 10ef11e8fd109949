"""The hf_guard Space: one tab for each question."""

import gradio as gr
import memorization_tab
import training_data_tab
import watermark_tab
from shared import CSS

TABS = {"Training data": training_data_tab, "Watermark": watermark_tab, "Memorization": memorization_tab}

with gr.Blocks(title="hf_guard", analytics_enabled=False, delete_cache=(600, 600)) as app:
    gr.Markdown(
        "# hf_guard\nCopyright and privacy guards for language models, computed live on small ones. "
        "Texts and keys are not stored, and an upload is deleted as soon as it is read."
    )
    for name, tab in TABS.items():
        with gr.Tab(name):
            tab.build()
app.queue(max_size=16)


def launch() -> None:
    app.launch(max_file_size="10mb", run_history=False, css=CSS)


if __name__ == "__main__":
    launch()
