"""What someone needs to check a report, to make it again, or to cite what it rests on."""

import platform
from dataclasses import asdict
from pathlib import Path
from typing import Any

from aiayn.base.files import json_sha256
from aiayn.base.origin import origin, processor, versions
from aiayn.base.resources import cores
from aiayn.corpus.catalogue import find_dataset
from aiayn.experiment.plan import Run
from aiayn.results.record import TEST, Record, StudyRecord
from aiayn.results.results import Results
from aiayn.training.record import TrainingRecord

REFERENCES = Path(__file__).parent / "references"


def provenance(results: Results) -> dict[str, Any]:
    """The top level describes the making of the report. A cached run may be older, and says so."""
    plan = results.plan
    runs = {record.name: _scored_run(results, record) for record in results.records}
    for study in results.studies.values():
        if isinstance(study, StudyRecord):
            for name, training in study.trainings.items():
                runs[name] = _run(plan.by_name[name], training)
    return {
        "label": plan.label,
        "params_sha256": plan.params_sha256,
        **origin(),
        "versions": versions(),
        "hardware": {"processor": processor(), "cores": cores(), "system": platform.system()},
        "data": {pair: _data(results.first_of(pair)) for pair in results.pairs},
        "runs": runs,
        "studies": asdict(plan.studies),
        "grids": {name: asdict(grid) for name, grid in plan.grids.items()},
    }


def _data(record: Record) -> dict[str, Any]:
    data = record.run.data
    return {
        "settings": asdict(data.corpus),
        "files_sha256": data.files_sha256,
        "held_out_sha256": data.held_out_sha256,
        "bpe": asdict(data.subwords),
        "vocabulary_sha256": data.vocabulary_sha256,
        **record.corpus,
    }


def _scored_run(results: Results, record: Record) -> dict[str, Any]:
    trained_as = results.plan.trained_as(record.run).name
    return {
        **_run(record.run, record.training),
        "weights_sha256": record.evaluations[TEST].weights_sha256,  # of its model
        "averaged_steps": record.averaged_steps,
        "same_as": None if trained_as == record.name else trained_as,
    }


def _run(run: Run, training: TrainingRecord) -> dict[str, Any]:
    return {
        "settings": training["settings"],
        "decode": asdict(run.decode),
        **training["origin"],
        **training["runtime"],
        "torch": training["versions"]["torch"],
        "seconds": round(training["seconds"], 1),
        "encoded_data_sha256": json_sha256(training["data_sha256"]),
        "weights_sha256": training["weights_sha256"],
    }


def bibtex(results: Results) -> str:
    """The paper's entry, then the data's. Synthetic data and a user's own files have none."""
    plan = results.plan
    used = {plan.data(pair).corpus.dataset for pair in results.pairs}
    used |= {find_dataset(name).other_files for name in used}
    has_parser = isinstance(results.studies.get("table4"), StudyRecord)
    if has_parser and plan.studies.treebank != "demo":
        used.add("treebank")
    files = [path for path in sorted(REFERENCES.glob("*.bib")) if path.stem in used]
    return "\n".join(path.read_text("utf-8") for path in [REFERENCES / "paper.bib", *files])
