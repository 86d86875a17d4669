"""The work of a study's stages."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from aiayn.base import paths
from aiayn.base.files import read_json, write_json
from aiayn.base.progress import say, warn
from aiayn.base.skipping import skip, skip_with
from aiayn.experiment.reading import load_results
from aiayn.studies.catalogue import load_study
from aiayn.studies.study import NothingToMeasure


def run_study(name: str, config: Path, outputs: Sequence[Path], prepare: bool) -> None:
    """Measure it, or with `prepare` write its data. If it cannot be, `outputs` get a note."""
    study, saved = load_study(name), read_json(config)
    with _left_out_if_impossible(name, outputs):
        if prepare and study.prepare:
            study.prepare(saved)
            return
        inputs = [load_results()] if study.works_on == "results" else []
        skip_with([paths.MODELS / run for run in study.runs[: study.needed_runs]], outputs)
        measured = study.measure(study.task_from(saved), *inputs)
    write_json(paths.result("studies", name), {**measured, "settings": saved})
    say(f"{name}: measured")


@contextmanager
def _left_out_if_impossible(name: str, outputs: Sequence[Path]) -> Iterator[None]:
    try:
        yield
    except NothingToMeasure as reason:
        warn(f"The study {name} is left out. {reason}")
        skip(str(reason), outputs)
