"""Note the base model's attention on one sentence, for the report's figure."""

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.files import write_json
from aiayn.experiment.loading import load_run_model
from aiayn.experiment.plan import read_plan
from aiayn.pipeline.stage import running_stage
from aiayn.report.attention_record import last_layer

with running_stage():
    plan = read_plan()
    base = load_run_model(plan["runs"][0]["name"])
    write_json(paths.ATTENTION, last_layer(base, plan["example"]))
