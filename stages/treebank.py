"""Fetch, read or generate the trees of Table 4, and encode them as sequences."""

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.files import read_json
from aiayn.base.skipping import skip_with
from aiayn.base.stage import running_stage
from aiayn.corpus.own import require_unchanged
from aiayn.corpus.settings import CorpusSettings
from aiayn.parsing.treebank import Treebank, prepare_treebank
from aiayn.studies.settings import TREES
from aiayn.text.learn import SubwordSettings

settings, outputs = paths.config("studies", TREES), (paths.CORPORA / TREES, paths.ENCODED / TREES)

with running_stage():
    skip_with([settings], outputs)
    config = read_json(settings)
    limits, subwords = CorpusSettings(**config["limits"]), SubwordSettings(**config["subwords"])
    prepare_treebank(Treebank(**config["treebank"]), limits, subwords, *outputs)
    require_unchanged(config["files_sha256"])
