"""Fetch, read or generate one language pair's text, and clean it."""

from argparse import ArgumentParser

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.digests import require_unchanged
from aiayn.base.files import read_json, write_json
from aiayn.base.progress import notice, say
from aiayn.corpus.filters import filters_text
from aiayn.corpus.held_out import read_hashes
from aiayn.corpus.prepare import prepare_corpus
from aiayn.corpus.settings import CorpusSettings
from aiayn.runner.stage import running_stage

parser = ArgumentParser(description=__doc__)
parser.add_argument("pair")
pair = parser.parse_args().pair

with running_stage():
    config = read_json(paths.config("download", pair))
    settings = CorpusSettings(**config["settings"])
    fixed = read_hashes(pair, settings) if settings.held_out_splits else None
    record = prepare_corpus(pair, settings, paths.CORPORA / pair, paths.downloads(), fixed)
    require_unchanged(config["files_sha256"])
    write_json(paths.result("corpus", pair), record)
    counts = [f"{count:,} {split}" for split, count in record["pairs"].items()]
    counts += [f"{count:,} dropped ({reason})" for reason, count in record["dropped"].items()]
    counts += [f"{count:,} also in {split}" for split, count in record["overlap"].items() if count]
    say(f"{pair} pairs: {', '.join(counts)}")
    if "filters" in record:
        notice(filters_text(pair, record["filters"]))
