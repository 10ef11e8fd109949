"""For `accelerate launch -m hf_guard.cli`."""

from hf_guard.cli import main

main()
