"""What both exports share: the checks, the table of positions, and a folder that is whole."""

import tempfile
from pathlib import Path

import torch

from aiayn.base.errors import UserError
from aiayn.export.marian import write_marian
from aiayn.model.folder import load_model

# An output may be longer than the model's longest input, and these formats hold a finite table.
EXTRA_POSITIONS = 1_024


@torch.no_grad()
def export_model(folder: Path, target: str, out: Path, int8: bool = False) -> None:
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise UserError(f"{out} exists and is not an empty folder. Remove it, or name another.")
    model, description = load_model(folder)
    s = model.settings
    if not s.h * s.d_k == s.h * s.d_v == s.d_model:
        raise UserError(
            f"{folder} has h·d_k = {s.h * s.d_k} and h·d_v = {s.h * s.d_v}, but in {target}'s "
            f"Transformer both are d_model, which is {s.d_model}. Use `aiayn translate` for it."
        )
    if s.window is not None:
        raise UserError(
            f"{folder} attends within a window of {s.window}, which {target}'s Transformer "
            "cannot do. Use `aiayn translate` for it."
        )
    positions = model.positions(torch.arange(s.max_positions + EXTRA_POSITIONS))
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=out) as scratch:
        if target == "transformers":
            write_marian(model, description, positions, Path(scratch))
        else:
            from aiayn.export.ctranslate import write_ctranslate2

            write_ctranslate2(model, description, positions, Path(scratch), int8)
        for path in Path(scratch).iterdir():
            path.rename(out / path.name)
