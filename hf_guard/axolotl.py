"""The guard as a plugin of Axolotl. In its YAML: `plugins: [hf_guard.axolotl.GuardPlugin]`."""

from typing import Any

from axolotl.integrations.base import BasePlugin
from pydantic import BaseModel


class GuardSettings(BaseModel):
    """What the plugin adds to Axolotl's YAML."""

    hf_guard_policy: str | None = None


class GuardPlugin(BasePlugin):
    """Trains with `MemorizationGuardCallback`, and with the policy file that `hf_guard_policy` names, if any."""

    def get_input_args(self) -> str:
        return f"{__name__}.GuardSettings"

    def add_callbacks_pre_trainer(self, cfg: Any, model: Any) -> list[Any]:
        # Axolotl only logs a plugin that fails to import, and then trains without it. From here an error stops the run.
        from hf_guard.memorization.guard.callback import MemorizationGuardCallback

        return [MemorizationGuardCallback(policy=cfg.hf_guard_policy)]
