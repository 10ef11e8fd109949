import pytest


@pytest.fixture(autouse=True)
def no_certificates(monkeypatch):
    """The mocks speak plain HTTP, and loading the trusted certificates is most of what a client takes to start."""
    monkeypatch.setattr("ssl.SSLContext.load_verify_locations", lambda *_, **__: None)
