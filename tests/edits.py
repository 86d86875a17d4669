"""Edits to the source, and the stages that each must make stale."""

from ruamel.yaml import YAML

SEARCHING = {"evaluate", "evaluate-ablation", "extrapolation", "table4", "ablation-table"}
SEARCHING |= {"ensembles", "attention"}
# These share a script or a module with a stage that searches, and write the same again.
SEARCHING |= {"short-data", "treebank", "average-checkpoints", "average-ablation", "average-study"}
TRAINING = {"train-base", "train-big", "train-ablation", "train-study"}


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def check_edits(project, upgrade, source):
    """`upgrade` brings the edits in the folder `source` to the project."""

    def stale_groups():
        upgrade()
        project.aiayn("repro", "configure")
        return {stage.partition("@")[0] for stage in project.stale()}

    for name in ("base/files.py", "models/transformer.py", "corpus/datasets/demo.yaml"):
        append(source / name, "\n\n# A comment.\n")
    layers = source / "models/transformer.py"
    layers.write_text(layers.read_text().replace('"""Equation 2', '"""The second equation'))
    layers.write_text(layers.read_text().replace("(x).relu_()", "(\n x\n).relu_( )"))
    append(source / "base/progress.py", "UNUSED = 1\n")
    assert stale_groups() == set()
    append(source / "decoding/search.py", "BLOCK = 16\n")
    rows = YAML().load(project.root / "params.yaml")["ablations"]
    absent = set() if rows else {"train-ablation", "average-ablation", "evaluate-ablation"}
    assert stale_groups() == SEARCHING - absent
    append(source / "training/optimizer.py", "FIRST_LOSS_SCALE = 2.0**13\n")
    stale = stale_groups()
    assert stale > TRAINING - absent
    assert not {"download", "bpe"} & stale
