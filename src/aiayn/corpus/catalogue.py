"""The datasets that `data.dataset` can name, each described by a file in datasets/."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from aiayn.base.errors import SettingError
from aiayn.corpus.demo.generate import demo_split
from aiayn.corpus.download import RemoteFile, fetch
from aiayn.corpus.lines import read_pairs

FOLDER = Path(__file__).parent / "datasets"


@dataclass(frozen=True)
class Dataset:
    name: str
    title: str
    synthetic: bool
    credit: str
    pairs: list[str]
    dev_name: str
    test_name: str
    address: str = ""
    splits: dict[str, str] = field(default_factory=dict)
    files: dict[str, dict[str, Any]] = field(default_factory=dict)

    def read(self, pair: str, split: str, cache: Path) -> Iterator[tuple[str, str]]:
        """Stream the sentence pairs of one split, fetching its files if need be."""
        languages = pair.split("-")
        if self.synthetic:
            return ((s.text[languages[0]], s.text[languages[1]]) for s in demo_split(split))
        names = [self.splits[split].format(language=language) for language in languages]
        source, target = (
            fetch(RemoteFile(f"{self.name}/{name}", self.address + name, **self.files[name]), cache)
            for name in names
        )
        return read_pairs(source, target)


def find_dataset(name: str) -> Dataset:
    known = sorted(path.stem for path in FOLDER.glob("*.yaml"))
    if name not in known:
        raise SettingError("dataset", f"is {name!r}, but must be one of {', '.join(known)}")
    return Dataset(name, **yaml.safe_load((FOLDER / f"{name}.yaml").read_bytes()))
