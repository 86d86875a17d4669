"""One model, or several with one vocabulary, whose probabilities are averaged."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from aiayn.base.errors import SettingError, UserError
from aiayn.data.facts import TextFacts
from aiayn.data.vocabulary import Vocabulary
from aiayn.decoding.agreement import drop_unfit_start
from aiayn.decoding.settings import SearchSettings
from aiayn.kernels.accelerate import accelerate
from aiayn.kernels.hardware import default_device
from aiayn.kernels.int8 import quantize
from aiayn.models.folder import CONFIG, Description, load_model
from aiayn.models.protocol import Seq2Seq


@dataclass(frozen=True)
class Ensemble:
    models: list[Seq2Seq]
    vocabulary: Vocabulary
    pair: str
    # Both are the first model's.
    search: SearchSettings = field(default_factory=SearchSettings)
    facts: TextFacts = field(default_factory=TextFacts)

    @classmethod
    def load(
        cls,
        folders: Sequence[Path],
        weights: Path | None = None,
        trust_code: bool = False,
        int8: bool = False,
    ) -> Self:
        """On the GPU if there is one, unless `int8`. `weights` replaces a single folder's own."""
        models, descriptions = zip(
            *(load_model(folder, weights, trust_code) for folder in folders), strict=True
        )
        first = descriptions[0]
        for folder, other in zip(folders, descriptions, strict=True):
            if (other.pair, other.vocabulary) != (first.pair, first.vocabulary):
                raise UserError(
                    f"{folder} ({other.pair}) has another vocabulary or pair than {folders[0]} "
                    f"({first.pair}). An ensemble needs models from one `bpe` stage."
                )
        search = stored_search(folders[0], first)
        for model in models:
            accelerate(model if int8 else model.to(default_device()))
            drop_unfit_start(model, len(first.vocabulary))
            if int8:
                quantize(model)
        return cls(list(models), first.vocabulary, first.pair, search, first.facts)

    @property
    def max_pieces(self) -> int:
        """Of an input that is translated whole. EOS takes a position too."""
        return min(model.settings.max_positions for model in self.models) - 1


def stored_search(folder: Path, description: Description) -> SearchSettings:
    """A setting that the folder lacks is the paper's."""
    try:
        return SearchSettings(**description.decode)
    except (TypeError, SettingError) as error:
        raise UserError(f"{folder / CONFIG} has a wrong `decode`: {error}. Correct it.") from None
