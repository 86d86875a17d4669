"""How many checkpoints are averaged."""

from dataclasses import dataclass

from aiayn.base.errors import require_at_least


@dataclass(frozen=True)
class AveragingSettings:
    last_checkpoints: int = 5

    def __post_init__(self) -> None:
        require_at_least(1, self, "last_checkpoints")
