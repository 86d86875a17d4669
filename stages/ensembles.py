"""Score the ensemble of each of one pair's systems that has several seeds."""

from argparse import ArgumentParser

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.experiment.ensembles import score_ensembles
from aiayn.pipeline.outputs import remove_leftovers
from aiayn.pipeline.stage import running_stage

parser = ArgumentParser(description=__doc__)
parser.add_argument("pair")
pair = parser.parse_args().pair

with running_stage():
    remove_leftovers()
    score_ensembles(pair, paths.ENSEMBLES / pair)
