"""Copy the first pair's two records to a name that stays when `pairs` changes.

An entry of `seeds` may say `pair: first`. dvc.yaml cannot look that up, so its stages depend on
these records, which hold the hashes of the text and of the encoded data.
"""

from argparse import ArgumentParser

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.files import write_bytes
from aiayn.runner.stage import running_stage

parser = ArgumentParser(description=__doc__)
parser.add_argument("pair")
pair = parser.parse_args().pair

with running_stage():
    for step in ("corpus", "bpe"):
        write_bytes(paths.result(step, "first"), paths.result(step, pair).read_bytes())
