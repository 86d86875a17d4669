import pytest

from aiayn.experiment.presets import preset_values
from aiayn.report.literature import published_tables
from aiayn.studies.report import page_of
from made_up import made_up_results


def best_preset(**data):
    def change(params):
        params.update(preset_values("multi30k-best"))
        params["data"].update(data)

    return made_up_results(lambda run: 30, change=change)


def test_one_model_of_another_recipe_stands_beside_the_published_ones_and_not_the_papers():
    page = page_of(best_preset()).markdown(has_translations=False)
    first_screen = page.partition("\n## ")[0]
    assert "scores 30.00 BLEU there" in first_screen
    assert "41.02 of Transformer-Tiny" in first_screen
    assert "WMT14" not in page


@pytest.mark.parametrize(
    ("data", "rows"), [({}, 2), ({"eval_limit": 10}, 0), ({"dataset": "demo"}, 0)]
)
def test_published_scores_are_shown_only_for_the_same_test_set(data, rows):
    assert sum(len(table.rows) for table in published_tables(best_preset(**data))) == rows
