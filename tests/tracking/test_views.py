"""What a person sees in MLflow: names, tags, datasets, translations and the saved views."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from aiayn.corpus.lines import read_lines
from aiayn.experiment.resolve import load_plan
from aiayn.tracking.results import log_run
from aiayn.tracking.store import Store
from aiayn.tracking.training import TRAINING, tell_apart
from project import RUNS, browser_page, free_port, is_listening, kill, wait_for


def test_a_run_has_its_place_its_dataset_and_its_translations(finished):
    [base], [row] = map(finished.mlflow_runs, ("base-en-de", "heads_1"))
    keys = ("table", "row", "group", "pair", "seed")
    assert [base.data.tags[key] for key in keys] == ["2, 3", "base", "", "en-de", "1"]
    assert [row.data.tags[key] for key in keys] == ["3", "heads_1", "A", "en-de", "1"]
    assert [used.dataset.name for used in row.inputs.dataset_inputs] == ["demo en-de"]
    table = finished.mlflow().load_table(
        row.info.experiment_id, "translations.json", [row.info.run_id]
    )
    files = {
        "source": "work/corpus/en-de/dev.en",
        "reference": "work/corpus/en-de/dev.de",
        "translation": "work/results/translations/heads_1/dev_last.txt",
    }
    for column, path in files.items():
        lines = (finished.root / path).read_text().splitlines()
        assert list(table[column][: len(lines)]) == lines


def test_a_runs_tags_follow_its_row_to_another_group(project, monkeypatch):
    monkeypatch.chdir(project.root)
    project.edit(lambda params: params["ablations"]["heads_1"].update(group="Z"))
    plan = load_plan()
    log_run(Store(), plan.by_name["heads_1"], plan)
    [run] = project.mlflow_runs("heads_1")
    assert (run.data.tags["group"], len(run.inputs.dataset_inputs)) == ("Z", 1)


def test_names_tell_trainings_apart_and_the_newest_plain_run_keeps_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store = Store()

    def train(dropout, **tags):
        run_id = store.open("a_1", {TRAINING: str(len(ids))})
        store.log(run_id, params={"model": {"dropout": dropout}}, tags={"label": "x"} | tags)
        ids.append(run_id)
        tell_apart(store, "a_1")
        return [store.client.get_run(one).info.run_name for one in ids]

    ids = []
    assert train(0.3, dvc_experiment="wet") == ["a_1"]
    assert train(0.1) == ["a_1 (wet: dropout 0.3)", "a_1"]
    store.client.update_run(ids[0], name="a_1 (my best)")
    train(0.1, label="y")
    train(0.2)
    train(0.2)
    assert train(0.2) == [
        "a_1 (my best)",
        "a_1 (dropout 0.1)",
        "a_1 (y)",
        "a_1 (earlier)",
        f"a_1 (earlier) {ids[4][:6]}",
        "a_1",
    ]


@pytest.mark.slow
def test_in_a_browser_the_best_row_three_curves_and_a_translation(project):
    shutil.rmtree(project.root / ".mlflow")  # As after `dvc pull` in a new clone.
    scores = {run: project.read(f"work/results/{run}.json") for run in RUNS}
    bleu = {
        run: one["evaluations"]["dev_last"]["scores"]["sacrebleu"] for run, one in scores.items()
    }
    process = project.start("aiayn", "ui", "--port", str(port := free_port()))
    try:
        links = {}
        while "All runs" not in links:
            line = process.stdout.readline()
            assert line
            links.update(re.findall(r"^(.*): +(http\S+)", line))
        wait_for(lambda: is_listening(port), process)
        with browser_page(f"http://127.0.0.1:{port}") as page:
            page.set_viewport_size({"width": 1920, "height": 900})
            page.goto(links["Table 3"])
            page.get_by_test_id("sort-header-dev_last/sacrebleu").wait_for()
            listed = listed_runs(page, 3)
            assert [bleu[run] for run in listed] == sorted(bleu.values(), reverse=True)
            assert page.get_by_test_id("sort-header-model.N").is_visible()

            page.locator("label:has(input[value=CHART])").click()
            chart = page.get_by_test_id("experiment-view-compare-runs-card")
            curves = chart.locator(".scatterlayer .trace:has(.point) .js-line")
            expect(curves).to_have_count(3, timeout=120_000)
            assert all(f"{run} (dev_ppl)" in chart.text_content() for run in RUNS)

            page.goto(links["Table 2"])
            page.get_by_test_id("sort-header-test/sacrebleu").wait_for()
            assert sorted(listed_runs(page, 2)) == RUNS[:2]
            page.get_by_role("link", name="big-en-de").click()
            page.get_by_role("tab", name="Artifacts").click()
            page.get_by_text("translations.json").first.click()
            for side in ("en", "de"):
                first = next(read_lines(project.root / f"work/corpus/en-de/dev.{side}"))
                page.get_by_text(first).first.wait_for()
    finally:
        kill(process)


def listed_runs(page, count):
    """From the top down. The grid keeps its rows in any order."""
    links = page.locator(".ag-pinned-left-cols-container .ag-row a")
    expect(links).to_have_count(count, timeout=120_000)
    return [link.inner_text() for link in sorted(links.all(), key=lambda a: a.bounding_box()["y"])]
