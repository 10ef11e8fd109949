"""Publish the metrics and the demo. Only the package's own files are uploaded."""

import base64
import hashlib
import io
import re
import zipfile
from collections.abc import Sequence
from http import HTTPStatus
from importlib import metadata
from pathlib import Path

from huggingface_hub import CommitOperationAdd, HfApi
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import validate_repo_id
from markdown_it import MarkdownIt

from hf_guard.checks import check_choice
from hf_guard.hub.registration import METRICS, carried

Files = dict[str, bytes]
DEMO = "hf-guard"
_DATA_FILES = {"README.md", "requirements.txt", "report.html", "style.css", "py.typed"}
_DATA_FILES |= {"left_alone.txt", "ordinary_names.txt", "synonyms.txt", "tags.txt"}
_DATA_FILES |= {"adapter_config.json", "adapter_model.safetensors"}
_MANUAL = ("README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**/*.md", "docs/**/*.png")
_MANUAL_LINKS = ("examples/*.py", "metrics/*/README.md")


def _files(folder: Path) -> Files:
    """By kind and name, so that a key or a manuscript left in the folder stays there."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".py", ".pyi") or path.name in _DATA_FILES)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _demo_files() -> Files:
    """The app and the manual that it serves, which a wheel holds inside it and a checkout beside it."""
    folder = carried("spaces")
    root = folder / "_manual" if (folder / "_manual").is_dir() else folder.parent
    pages = sorted(path for pattern in _MANUAL + _MANUAL_LINKS for path in root.glob(pattern))
    return _files(folder) | {f"_manual/{path.relative_to(root).as_posix()}": path.read_bytes() for path in pages}


def wheel() -> tuple[str, bytes]:
    """This installation as a wheel. It needs no checkout and no build tool."""
    distribution = metadata.distribution("hf_guard")
    stem = f"hf_guard-{distribution.version}"
    folders = {
        "hf_guard": _files(Path(__file__).parents[1]),
        "hf_guard/hub/_metrics": _files(carried("metrics")),
        "hf_guard/hub/_spaces": _demo_files(),
    }
    files = {f"{at}/{name}": content for at, folder in folders.items() for name, content in folder.items()}
    for name in ("METADATA", "WHEEL", "entry_points.txt", "licenses/LICENSE"):
        files[f"{stem}.dist-info/{name}"] = (distribution.read_text(name) or "").encode()
    hashes = {name: base64.urlsafe_b64encode(hashlib.sha256(content).digest()) for name, content in files.items()}
    record = [f"{name},sha256={hashes[name].decode().rstrip('=')},{len(files[name])}\n" for name in files]
    files[f"{stem}.dist-info/RECORD"] = "".join([*record, f"{stem}.dist-info/RECORD,,\n"]).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return f"{stem}-py3-none-any.whl", buffer.getvalue()


def plan(namespace: str, only: Sequence[str] | None = None) -> dict[str, Files]:
    """Each Space's files. A Space installs its requirements before it has its files, so the wheel is named by URL."""
    folders = {name: _files(carried("metrics") / name) for name in METRICS} | {DEMO: _demo_files()}
    wheel_name, content = wheel()
    spaces = {}
    for name in only or folders:
        check_choice(name, "--only", folders)
        validate_repo_id(repo_id := f"{namespace}/{name}")
        url = f"{HfApi().endpoint}/spaces/{repo_id}/resolve/main/{wheel_name}"
        files = folders[name] | {wheel_name: content}
        files["requirements.txt"] += f"hf-guard @ {url}#sha256={hashlib.sha256(content).hexdigest()}\n".encode()
        spaces[repo_id] = files
    return spaces


def static_plan(namespace: str, only: Sequence[str] | None = None) -> dict[str, Files]:
    """Each metric's script and card, with no app: that is all that `evaluate.load` needs, and it is free."""
    spaces = {}
    for name in only or METRICS:
        check_choice(name, "with --static, --only", METRICS)
        validate_repo_id(repo_id := f"{namespace}/{name}")
        files = _files(carried("metrics") / name)
        card = re.sub(r"(?s)sdk: gradio\n.*?app_file: app.py", "sdk: static", files["README.md"].decode())
        page = '<!doctype html><meta charset="utf-8">' + MarkdownIt("js-default").render(card.split("---\n", 2)[2])
        spaces[repo_id] = {f"{name}.py": files[f"{name}.py"], "README.md": card.encode(), "index.html": page.encode()}
    return spaces


def upload(spaces: dict[str, Files], *, replace: bool) -> list[str]:
    api = HfApi()
    if not replace and (taken := [repo_id for repo_id in spaces if api.repo_exists(repo_id, repo_type="space")]):
        raise FileExistsError(f"The Space {taken[0]} exists. Pass --replace to write over its files.")
    urls = []
    for repo_id, files in spaces.items():
        sdk = "gradio" if "app.py" in files else "static"
        try:
            urls.append(str(api.create_repo(repo_id, repo_type="space", space_sdk=sdk, exist_ok=True)))
        except HfHubHTTPError as error:
            if error.response.status_code != HTTPStatus.PAYMENT_REQUIRED:
                raise
            raise ValueError(
                f"The Hub refused to make {repo_id}: a Space that runs Gradio needs a paid plan. Static Spaces are "
                "free, and evaluate.load needs only the script, so add --static to publish the two metrics."
            ) from None
        operations = [CommitOperationAdd(name, content) for name, content in files.items()]
        api.create_commit(repo_id, operations, repo_type="space", commit_message="Publish from hf_guard")
    return urls
