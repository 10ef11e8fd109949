import gc
import os
import tempfile

_CACHE = tempfile.TemporaryDirectory()
os.environ |= {"HF_GUARD_CACHE": _CACHE.name, "OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
os.environ |= {"HF_EVALUATE_OFFLINE": "1", "GRADIO_ANALYTICS_ENABLED": "False", "HF_HUB_DISABLE_TELEMETRY": "1"}

import pytest  # noqa: E402
import tiny  # noqa: E402
import torch  # noqa: E402


def pytest_collection_finish():
    gc.freeze()  # every Trainer collects garbage, and would walk through all the imported libraries each time


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture
def tokenizer():
    return tiny.tokenizer()


@pytest.fixture
def model():
    return tiny.model()


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    tiny.model(positions=1024).save_pretrained(folder)
    tiny.tokenizer().save_pretrained(folder)
    return str(folder)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command line in an empty folder, and returns what it printed."""
    from hf_guard.cli import main

    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        printed = "".join(capsys.readouterr())
        assert stopped.value.code == status, printed
        return printed

    return call
