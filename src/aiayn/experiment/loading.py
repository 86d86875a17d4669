"""Opening the models that the pipeline has trained."""

from pathlib import Path

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.decoding.ensemble import Ensemble
from aiayn.experiment.own_code import is_named_by
from aiayn.experiment.plan import run_settings
from aiayn.models.folder import WEIGHTS, load_description


def load_run_model(run: str, weights: Path | None = None) -> Ensemble:
    """A folder may have come from elsewhere, so its code must be that which params.yaml names."""
    weights = weights or paths.MODELS / run / WEIGHTS
    code = load_description(weights.parent).code
    if code is not None and not is_named_by(run_settings(run), code):
        raise UserError(
            f"The code in {weights.parent} is not that which {paths.PARAMS} names for {run}, and "
            f"so it is not run. `aiayn repro {run}` trains it anew."
        )
    return Ensemble.load([weights.parent], weights, trust_code=code is not None)
