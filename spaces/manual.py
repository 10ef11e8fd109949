"""The manual, served beside the app, so that it is always that of the version which is running."""

import posixpath
import re
from html import escape
from pathlib import Path

from markdown_it import MarkdownIt
from mdit_py_plugins.anchors import anchors_plugin
from mdit_py_plugins.front_matter import front_matter_plugin
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

START = "manual/README.md"
_HERE = Path(__file__).resolve().parent
_ROOT = _HERE / "_manual" if (_HERE / "_manual").is_dir() else _HERE.parent  # published, or in a checkout
_PAGES = ("README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**/*.md", "metrics/*/README.md")
FILES = {
    path.relative_to(_ROOT).as_posix(): path
    for pattern in (*_PAGES, "docs/**/*.png", "examples/*.py")
    for path in sorted(_ROOT.glob(pattern))
}
_FOLDERS = {posixpath.dirname(name) for name in FILES} - {""}
_MARKDOWN = MarkdownIt("js-default", {"html": True}).use(anchors_plugin, max_level=6).use(front_matter_plugin)
_STYLE = """
body { font: 16px/1.55 system-ui, sans-serif; max-width: 50rem; margin: 1rem auto; padding: 0 1rem; }
pre, table { display: block; overflow-x: auto; border-collapse: collapse; margin: 1rem 0; }
pre { background: #7b87941f; padding: .7rem; }
th, td { text-align: left; vertical-align: top; padding: .3rem .7rem .3rem 0; border-bottom: 1px solid #7b879455; }
img { max-width: 100%; }
p, li, h1, h2, h3, h4 { overflow-wrap: anywhere; }
nav { display: flex; flex-wrap: wrap; gap: .3rem 1.5rem; padding: .6rem 0; border-bottom: 1px solid #7b879455; }
nav { position: sticky; top: 0; background: Canvas; }
[id] { scroll-margin-top: 3.5rem; }
"""


def how_to_install() -> str:
    """As Markdown. A published Space names its own wheel in its requirements, and a checkout is a project itself."""
    wheel = re.search(r"(?m)^hf-guard @ ([^#\s]+)", (_HERE / "requirements.txt").read_text(encoding="utf-8"))
    if not wheel and not (_ROOT / "pyproject.toml").exists():
        return ""
    return f'To install the version that runs here:\n\n```sh\npip install "{wheel[1] if wheel else _ROOT}"\n```\n\n'


def _markdown(name: str) -> str:
    """A page, a script as one block of code, or a list of a folder's files."""
    if name in _FOLDERS:
        folder = posixpath.basename(name)
        own = (file.removeprefix(f"{name}/") for file in FILES if file.startswith(f"{name}/"))
        return f"# {name}\n\n" + "".join(f"- [{file}]({folder}/{file})\n" for file in own)
    text = FILES[name].read_text(encoding="utf-8")
    if name.endswith(".py"):
        return f"# {name}\n\n````python\n{text}````"
    return how_to_install() + text if name == "README.md" else text


def _body(name: str) -> str:
    """A link to a file of the source, which is not served, becomes plain text."""

    def link(match: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(name), match[1]))
        return match[0] if "://" in match[1] or target in FILES or target in _FOLDERS else match[2]

    return re.sub(r'(?s)<a href="([^"#]+)[^>]*>(.*?)</a>', link, _MARKDOWN.render(_markdown(name)))


def _page(name: str, body: str) -> str:
    top = "../" * name.count("/")
    links = {"\u2190 The Space": f"{top}../", "Manual": f"{top}README.md", "All pages": f"{top}docs"}
    menu = "".join(f'<a href="{address}">{label}</a>' for label, address in links.items())
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1"><title>hf_guard: {escape(name)}</title>'
        f"<style>{_STYLE}</style><nav>{menu}</nav><main>{body}</main></html>"
    )


def _serve(request: Request) -> Response:
    name = request.path_params.get("name", "")
    if not name or name.removesuffix("/") in _FOLDERS - {name}:
        return RedirectResponse(f"/manual/{name.removesuffix('/') or 'README.md'}")
    if name not in FILES and name not in _FOLDERS:
        return HTMLResponse(_page(name, "<h1>The manual has no such page</h1>"), 404)
    return FileResponse(FILES[name]) if name.endswith(".png") else HTMLResponse(_page(name, _body(name)))


ROUTES = [Route("/manual", _serve), Route("/manual/{name:path}", _serve)]
