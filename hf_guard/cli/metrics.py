"""Let evaluate.load("hf_guard/...") work in programs that never import hf_guard."""

import sysconfig
from pathlib import Path

from typer import Typer

from hf_guard.files import write_text

app = Typer()
# Python runs this line at every start, so it must stay quiet once hf_guard has been removed.
_HOOK = 'import importlib.util; importlib.util.find_spec("hf_guard") and __import__("hf_guard")\n'


def _hook_path() -> Path:
    return Path(sysconfig.get_path("purelib"), "hf_guard_metrics.pth")


@app.command()
def install() -> None:
    """Write a .pth file, so that every Python in this environment imports hf_guard as it starts."""
    write_text(_hook_path(), _HOOK)
    print(f"Wrote {_hook_path()}. `hf-guard metrics uninstall` removes it.")


@app.command()
def uninstall() -> None:
    """Remove that file."""
    print(f"Removed {_hook_path()}." if _hook_path().exists() else "Nothing was installed.")
    _hook_path().unlink(missing_ok=True)
