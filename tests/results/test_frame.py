from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from ruamel.yaml import YAML

from aiayn import UserError, load_results
from aiayn.base import paths
from aiayn.experiment.plan import RUNS
from aiayn.experiment.resolve import load_plan
from aiayn.results.store import RecordFolder
from made_up import made_up_record
from project import ROOT, Project, tiny_params


def test_a_reports_lines_give_its_table_3():
    runs = load_results(str(ROOT / "reports/multi30k"))
    assert not runs.duplicated(["run", "set"]).any()
    assert set(runs["set"]) == {"dev", "dev_last", "test", "test2017", "test2018"}
    table = pd.read_csv(ROOT / "reports/multi30k/table3.csv", index_col="row")
    columns = ["sacrebleu", "chrf", "ppl", "params", "flops", "h", "dropout", "steps"]
    means = runs.query("set == 'dev_last' and pair == 'en-de'").groupby("row")[columns].mean()
    assert means.loc[table.index].to_numpy() == pytest.approx(table[columns].to_numpy(), rel=1e-5)


def test_a_projects_lines_are_its_current_results_with_their_options(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("src", "stages"):
        Path(name).symlink_to(ROOT / name)
    Path("idea.py").write_text("def flat(step, settings):\n    return 1.0\n")
    params = tiny_params()
    params["ablations"]["mine"] = {"schedule": "idea.py:flat", "options": {"betas": [0.9, 0.95]}}
    YAML().dump(params, paths.PARAMS)
    with pytest.raises(UserError, match="no current result"):
        load_results(tmp_path)
    plan = load_plan()
    for name in ("base-en-de", "mine", "heads_1"):
        record = replace(made_up_record(plan.by_name[name], 30), code=plan.code[RUNS])
        RecordFolder(paths.RESULTS).save(record)
    Project(tmp_path).edit(lambda params: params["ablations"]["heads_1"].update(dropout=0.4))

    monkeypatch.chdir(tmp_path.parent)
    runs = load_results(tmp_path).query("set == 'test'").set_index("run")
    assert Path.cwd() == tmp_path.parent
    assert list(runs.index) == ["base-en-de", "mine"]
    assert runs.loc["mine", "options.betas"] == [0.9, 0.95]
    assert pd.isna(runs.loc["base-en-de", "options.betas"])
    assert "stale, and left out: heads_1." in capsys.readouterr().err
