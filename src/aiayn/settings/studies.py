"""The settings files of the studies' stages. A study that is off gets a note in place of each."""

from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any

from aiayn.base import paths
from aiayn.base.errors import SettingError, hint
from aiayn.base.files import file_sha256
from aiayn.base.progress import warn
from aiayn.base.skipping import SKIPPED
from aiayn.corpus.own import locate
from aiayn.decoding.settings import SearchSettings
from aiayn.parsing.treebank import PAIR, find_wsj
from aiayn.settings.rows import check_names, switched_off
from aiayn.settings.runs import GRID_KEYS, RUN_KEYS, Files, last_only, training_config
from aiayn.settings.values import Values, keys_of, mapping
from aiayn.studies.settings import LONGEST, PARSER, SHORT, SHORT_RUNS, TREES, StudySettings
from aiayn.text.learn import SubwordSettings

_SHORT_KEYS = [key for key in RUN_KEYS if key not in ("positions", "max_positions", "extra_length")]
_PARSER_KEYS = ["train_limit", "eval_limit", *keys_of("bpe"), *RUN_KEYS]
NO_TREEBANK = (
    "It needs the Wall Street Journal part of the Penn Treebank, which is licensed by the LDC and "
    "cannot be downloaded. Set studies.treebank_folder to your copy, or studies.treebank to sample."
)


def study_files(params: dict[str, Any], pair: str, base: Values, rows: Collection[str]) -> Files:
    """`base` is the base model of `pair`, and `rows` are the rows that are trained."""
    s = base.build(StudySettings)
    short = last_only(base.changed(params.get("short", {}), "short", _SHORT_KEYS))
    parser = last_only(base.changed(params.get("parser", {}), "parser", _PARSER_KEYS))
    studies: dict[str, Files] = {
        "claims": {_own("claims"): {"margin": s.margin}},
        "grids": {_own("grids"): {"grids": _grids(params.get("grids", {}), rows, s.grids)}},
        "extrapolation": _extrapolation(s, pair, short),
        "restricted": {_own("restricted"): {}},
        "table1": {_own("table1"): {"width": s.layer_width}},
        "cost": {_own("cost"): {"assumed_gflops": s.assumed_gflops}},
        "table4": _parsing(s, parser),
    }
    return {
        path: config if getattr(s, study) else {SKIPPED: switched_off(study)}
        for study, files in studies.items()
        for path, config in files.items()
    }


def _own(stage: str) -> Path:
    return paths.config("studies", stage)


def _grids(section: object, rows: Collection[str], wanted: bool) -> dict[str, Any]:
    grids = {}
    check_names(mapping(section, "grids"), "grids")
    for name, grid in mapping(section, "grids").items():
        where = f"grids.{name}"
        match mapping(grid, where, ["cross", "rows"]):
            case {"cross": [down, across], "rows": [[_, _, *_] as top, _, *_] as lines} if all(
                isinstance(line, list) and len(line) == len(top) for line in lines
            ):
                mapping(dict.fromkeys(map(str, (down, across))), f"{where}.cross", GRID_KEYS)
            case _:
                form = "{cross: [h, d_k], rows: [[base, key_half], [heads_16, my_row]]}"
                raise SettingError(where, f"must have the form {form}. `aiayn grid` writes it.")
        cells = [[str(row) for row in line] for line in lines]
        if not (absent := [row for line in cells for row in line if row not in rows]):
            grids[name] = {"cross": [down, across], "rows": cells}
        elif wanted:
            warn(f"{where} is left out, as no row {absent[0]} is trained. {hint(absent[0], rows)}")
    return grids


def _extrapolation(s: StudySettings, pair: str, values: Values) -> Files:
    longest = LONGEST * s.short_length
    # An output may outgrow its input by the longest reference, and the table has room for that.
    values = values.fixed(max_length=s.short_length, extra_length=longest)
    values = values.fixed(max_positions=2 * longest + 2)
    data = {"pair": pair, "short_length": s.short_length}
    search = asdict(values.build(SearchSettings))
    files = {_own(SHORT): data}
    files[_own("extrapolation")] = data | {"bucket_size": s.bucket_size, "search": search}
    for positions, run in SHORT_RUNS.items():
        config = training_config(pair, values.fixed(positions=positions))
        files[paths.config("train", run)] = config | {"data": SHORT}
    return files


def _parsing(s: StudySettings, values: Values) -> Files:
    own: dict[str, list[str]] = {}
    if s.table4 and s.treebank_folder:
        try:
            own = find_wsj(s.treebank_folder)
        except SettingError as error:
            raise SettingError(f"studies.{error.key}", error.problem) from None
    treebank = {
        "treebank": {"name": s.treebank, "files": own},
        "limits": {key: values.get(key) for key in ("train_limit", "eval_limit", "accept_sha256")},
        "subwords": asdict(values.build(SubwordSettings)),
        "files_sha256": {name: file_sha256(locate(name)) for ns in own.values() for name in ns},
    }
    for key in ("train_limit", "eval_limit"):
        if (limit := values.get(key)) is not None and limit < 1:
            raise SettingError(values.origins[key], f"is {limit}, but must be at least 1")
    search = asdict(values.build(SearchSettings))
    files = {
        _own(TREES): treebank,
        paths.config("train", PARSER): training_config(PAIR, values) | {"data": TREES},
        _own("table4"): {"treebank": s.treebank, "search": search},
    }
    if s.table4 and s.treebank == "wsj" and not own:
        warn(f"Table 4 is left out. {NO_TREEBANK}")
        return {path: {SKIPPED: NO_TREEBANK} for path in files}
    return files
