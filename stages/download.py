"""Fetch or generate one language pair's text, and clean it."""

from argparse import ArgumentParser

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.errors import clean_exit
from aiayn.base.files import read_json, write_json
from aiayn.base.origin import unchanged_code
from aiayn.base.progress import say
from aiayn.corpus.prepare import CorpusSettings, prepare_corpus

parser = ArgumentParser(description=__doc__)
parser.add_argument("pair")
pair = parser.parse_args().pair

with clean_exit(), unchanged_code():
    settings = CorpusSettings(**read_json(paths.config("download", pair)))
    cache = paths.project_root() / ".downloads"
    record = prepare_corpus(pair, settings, paths.CORPORA / pair, cache)
    write_json(paths.result("corpus", pair), record)
    counts = [f"{count:,} {split}" for split, count in record["pairs"].items()]
    counts += [f"{count:,} dropped ({reason})" for reason, count in record["dropped"].items()]
    say(f"{pair} pairs: {', '.join(counts)}")
