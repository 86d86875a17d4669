"""Records of format 1, in today's form. Each function takes the JSON of one and returns the new.

Format 1 kept a copy of work/configs/ in place of the plan, and a run's record held only part of
its settings. It has no digest of the code, so such a record never counts as made with today's.
"""

import math
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from aiayn.base.skipping import SKIPPED
from aiayn.experiment.plan import BASE, BIG, Plan
from aiayn.experiment.studies import ATTENTION, PARSER, TREES
from aiayn.results.record import Scored
from aiayn.results.sentence_file import BLEU_COUNTS, CHRF_COUNTS

Json = dict[str, Any]
ATTENTION_IN_FORMAT_1 = "shared/attention.json"
_STUDIES = (
    *("headline", "claims", "variants", "grids", "extrapolation"),
    *("restricted", "table1", "cost", "table4"),
)
_STUDY_KEYS = ("margin", "short_length", "bucket_size", "layer_width", "assumed_gflops", "treebank")
# Columns of Table 4 that were always 0.
_REPAIRS = ("repaired", "stray_tokens", "unbalanced_brackets", "too_few_words", "too_many_words")


def is_leftover(content: object) -> bool:
    """Whether a file in work/results/ is an earlier release's, whose stages wrote no version."""
    return not (isinstance(content, dict) and content.keys() & {"format_version", SKIPPED})


def plan_from_format_1(content: Json, records: Iterable[Json]) -> Json:
    """`records` are those beside it. One that the plan did not name brought its own place."""
    configs = {
        path.removeprefix("work/configs/").removesuffix(".json"): config
        for path, config in content["configs"].items()
    }
    old = configs["plan"]
    runs = [_planned_run(entry, configs) for entry in old["runs"]]
    rows: Json = {}
    for entry in old["runs"]:
        rows.setdefault(entry["row"], _row(entry, old))
    for record in records:
        entry = record.get("planned")
        if "training" in record and entry and f"train/{entry['name']}" not in configs:
            rows.setdefault(entry["row"], _row(entry, old))
            runs.append(_recorded_run(record, _data(entry["pair"], configs), not old.get("own")))
    for study, names in old["runs_of_studies"].items():
        for name in filter(old["study_runs"].__contains__, names):
            rows[name] = {"section": name.partition("-")[0], "study": study}
            runs.append(_study_run(name, study, configs))
    tasks = {study: configs.get(f"studies/{study}", {}) for study in _STUDIES}
    left_out = {study: task[SKIPPED] for study, task in tasks.items() if SKIPPED in task}
    settings = {key: task[key] for task in tasks.values() for key in _STUDY_KEYS if key in task}
    return {
        "label": old["label"],
        "pairs": old["pairs"],
        "example": old["example"],
        "rows": rows,
        "runs": runs,
        "left_out": {name: configs[f"train/{name}"][SKIPPED] for name in old["skipped"]},
        "studies": {study: study not in left_out for study in _STUDIES} | settings,
        "studies_left_out": left_out,
        "grids": tasks["grids"].get("grids", {}),
        "treebank_files": configs[f"studies/{TREES}"].get("treebank", {}).get("files", {}),
        "params_sha256": configs["seen"]["params_sha256"],
    }


def _row(entry: Json, plan: Json) -> Json:
    if entry["row"] in (BASE, BIG):
        return {"section": entry["row"]}
    if entry["row"] in plan["baselines"]:
        return {"section": "baselines"}
    return {"section": "ablations", "group": entry["group"], "study": entry["study"]}


def _data(pair: str, configs: Json) -> Json:
    download = configs[f"download/{pair}"]
    subwords = dict(configs[f"bpe/{pair}"])
    return {
        "corpus": download["settings"],
        "files_sha256": download["files_sha256"],
        "held_out_sha256": download.get("held_out_sha256"),
        "vocabulary_sha256": subwords.pop("files_sha256", {}),
        "subwords": subwords,
    }


def _planned_run(entry: Json, configs: Json) -> Json:
    name = entry["name"]
    return {
        "name": name,
        "row": entry["row"],
        "pair": entry["pair"],
        "data": _data(entry["pair"], configs),
        "training": configs[f"train/{name}"],
        "average": configs[f"average/{name}"],
        "decode": configs[f"decode/{name}"],
        "paper_method": not configs["plan"].get("own"),
    }


def _study_run(name: str, study: str, configs: Json) -> Json:
    training = configs[f"train/{name}"]
    if name == PARSER:
        trees = configs[f"studies/{TREES}"]
        data = {"corpus": trees["limits"], "subwords": trees["subwords"]}
        data["files_sha256"] = trees["files_sha256"]
    else:
        data = _data(training["pair"], configs)
    return {
        "name": name,
        "row": name,
        "pair": training["pair"],
        "data": data,
        "training": training,
        "average": {"last_checkpoints": 1},
        "decode": configs[f"studies/{study}"]["search"],
    }


def _recorded_run(record: Json, data: Json, paper_method: bool) -> Json:
    return {key: record["planned"][key] for key in ("name", "row", "pair")} | {
        "data": data,
        "training": record["training"]["settings"],
        "average": {"last_checkpoints": len(record["averaging"]["steps"])},
        "decode": record["evaluation"]["search"],
        "paper_method": paper_method,
    }


def names_in(record: Json) -> Json:
    """The part of a record of any format that has its name, row and pair."""
    return record.get("planned", record)


def scored_from_format_1(content: Json, plan: Plan) -> Json:
    """A run's record, or an ensemble's."""
    names = names_in(content)
    evaluation = content["evaluation"]
    fields = {key: names[key] for key in ("name", "row", "pair")}
    fields["evaluations"] = {
        name: {"cut": None} | found for name, found in evaluation["evaluations"].items()
    }
    fields["samples"] = evaluation.get("samples", [])
    if "members" in content:
        first = plan.by_name.get(f"{names['row']}-{names['pair']}", plan.base)
        run = asdict(first) | {"decode": evaluation["search"]}
        return fields | {"run": run, "code": "", "members": content["members"]}
    if names["pair"] not in plan.pairs:
        raise ValueError(f"the report has no pair {names['pair']}")
    run = _recorded_run(content, asdict(plan.data(names["pair"])), not plan.is_own)
    planned = plan.by_name.get(names["name"])
    if planned and planned.training.train.patience:  # It may have stopped with fewer checkpoints.
        run["average"] = asdict(planned.average)
    return fields | {
        "run": run,
        "code": "",
        "corpus": content["corpus"],
        "encoding": content["bpe"],
        "training": _training(content["training"]),
        "averaged_steps": content["averaging"]["steps"],
    }


def _training(old: Json) -> Json:
    runtime = dict(old["runtime"])
    runtime["matmul_backend"] = runtime.pop("products")
    runtime["precision"], _, layers = runtime["precision"].partition(", but fp32 in ")
    runtime["fp32_layers"] = layers.split(" and ") if layers else []
    return old | {"runtime": runtime}


def failure_from_format_1(content: Json) -> Json | None:
    """The note of a run or a study that has no result."""
    if "setback" in content:
        return {SKIPPED: content["setback"]["reason"], "outcome": content["setback"]["outcome"]}
    return content["measured"] if SKIPPED in content.get("measured", ()) else None


def study_from_format_1(name: str, content: Json, plan: Plan) -> Json:
    """It was made with the plan's runs, which it does not say, and with settings that it does."""
    inputs = asdict(plan.study_inputs(name))
    if name == ATTENTION:
        measured = {"facts": {"maps": content["maps"]}}
    else:
        measured = dict(content["measured"])
        stated = measured.pop("settings")
        inputs["settings"] = {key: stated[key] for key in inputs["settings"]}
        for line in measured["tables"].get("table4", []):
            for key in _REPAIRS:
                line.pop(key, None)
    trainings = {run: _training(old) for run, old in content.get("trainings", {}).items()}
    return {
        "name": name,
        "inputs": inputs,
        "code": "",
        "measured": measured,
        "trainings": trainings,
    }


def contradiction(record: Scored) -> str | None:
    """Format 1 has no checksum, and no count of exact matches. But each of those matches in all
    its n-grams, of words and of characters.
    """
    for name, evaluation in record.evaluations.items():
        bleu = record.array(name, BLEU_COUNTS)
        chrf = record.array(name, CHRF_COUNTS).reshape(len(bleu), -1, 3)
        same_words = (bleu[:, 0] == bleu[:, 1]) & (bleu[:, 2:6] == bleu[:, 6:]).all(axis=1)
        same_characters = (chrf == chrf[:, :, :1]).all(axis=(1, 2))
        stated = evaluation.scores["exact_match"] * len(bleu) / 100
        is_whole = math.isclose(stated, round(stated), abs_tol=1e-6)
        if not (is_whole and 0 <= round(stated) <= (same_words & same_characters).sum()):
            return f"its exact match for {name} does not fit the counts in its .npz"
    return None
