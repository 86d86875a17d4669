"""The slow imports of the stages. One process makes them, and each stage is a fork of it.

Nothing here may start CUDA, a thread or a computation, which a fork could not take along.
"""

import gc
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from aiayn.base import paths
from aiayn.base.origin import PACKAGE
from aiayn.tracking.store import import_mlflow

MODULES = (
    # With most of the libraries that the stages use.
    "aiayn.training.job",
    "aiayn.training.averaging",
    "aiayn.results.dev_sample",
    "aiayn.results.evaluation",
    "aiayn.results.store",
    "aiayn.tracking.training",
    "aiayn.tracking.results",
    "aiayn.runner.executor",
    "aiayn.cli.main",  # multiprocessing imports the command's script in every fork.
    # What those, or their libraries, import only once they are at work.
    "aiayn.scoring.moses",
    "torch._dynamo",
    "torch.nn.parallel",
    "torch.utils.flop_counter",
    "safetensors.torch",
    "sacrebleu.significance",
    "sacremoses",
    "rapidfuzz",
    "pandas",
    "matplotlib.figure",
    "alembic.config",
    "sqlalchemy.dialects.sqlite",
)


def forget_other_code() -> None:
    """In a fork: import aiayn anew unless the project's own code is what the server imported.

    It may have been edited since, or be another copy than the installed one.
    """
    if _sources(paths.SOURCE.resolve()) != _IMPORTED:
        for name in [name for name in sys.modules if name.partition(".")[0] == "aiayn"]:
            del sys.modules[name]


def _sources(package: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in package.rglob("[a-z_]*.py")}


def _fill_caches() -> None:
    """With what nearly every stage would work out for itself."""
    from aiayn.base.files import type_adapter
    from aiayn.experiment.plan import Plan
    from aiayn.experiment.tasks import AveragingTask, EvaluationTask
    from aiayn.results.record import Record
    from aiayn.runner.stage import current_params_sha256

    for kind in (Plan, AveragingTask, EvaluationTask, Record):
        type_adapter(kind)
    current_params_sha256()


_IMPORTED = _sources(PACKAGE)
gc.disable()
for module in MODULES:
    with suppress(Exception):  # The stage that needs it will say what is wrong.
        import_module(module)
with suppress(Exception):
    import_mlflow()
with suppress(Exception):
    _fill_caches()
gc.freeze()
gc.enable()
