"""What a result's `to_html` and `to_markdown` call.

`import hf_guard` loads this module, so it imports NumPy and Jinja only once a report is asked for.
"""

from hf_guard.results import Result


class PageReporter:
    def html(self, result: Result, *, fragment: bool) -> str:
        from hf_guard.report import contents, render

        return render.html(contents.pages_of(result), fragment=fragment)

    def markdown(self, result: Result) -> str:
        from hf_guard.report import contents, render

        return "\n".join(render.markdown(page) for page in contents.pages_of(result))
