"""The docs' links lead somewhere, and their examples run."""

import re
import shutil
import sys

import pytest
import yaml

from project import LABEL, ROOT, Project

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES.append(ROOT / "reports/multi30k/README.md")


def examples(page, language):
    text = (ROOT / "docs" / page).read_text()
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert found
    return found


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_params_and_the_table_of_keys_are_as_make_settings_writes_them(tmp_path):
    names = ("params.yaml", "docs/settings.md")
    (tmp_path / "docs").mkdir()
    for name in names:
        shutil.copyfile(ROOT / name, tmp_path / name)
    Project(tmp_path).run(sys.executable, str(ROOT / "docs/write_settings.py"))
    for name in names:
        assert (ROOT / name).read_text() == (tmp_path / name).read_text(), "Run `make settings`."


def test_the_picture_of_the_pipeline_has_every_stage():
    drawn = " ".join(
        re.findall(r"<text[^>]*>(.*?)</text>", (ROOT / "docs/pipeline.svg").read_text())
    )
    stages = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]
    assert set(stages) <= set(re.findall(r"[\w-]+", drawn.replace("&#45;", "-")))


def test_the_map_of_the_paper_names_code_that_exists():
    places = re.findall(r"`(\S+)`: (`.*`)", (ROOT / "docs/paper.md").read_text())
    assert len(places) > 20
    for path, names in places:
        code = (ROOT / "src/aiayn" / path).read_text()
        for name in re.findall(r"\w+", names):
            assert re.search(rf"(def |class |^){name}\b", code, re.MULTILINE), name


@pytest.mark.slow
def test_the_examples_run(project):
    (project.root / "reports/demo").symlink_to(LABEL)
    for script in examples("corpora.md", "sh") + examples("commands.md", "sh"):
        assert "error" not in project.run("bash", "-ec", script)
    for program in examples("python.md", "python"):
        assert project.run("python", "-c", program, HF_HUB_OFFLINE="1").strip()
