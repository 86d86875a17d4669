"""Learn one language pair's joint vocabulary from its training text, and encode with it."""

from argparse import ArgumentParser

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.files import read_json, write_json
from aiayn.base.progress import say
from aiayn.data.prepare import prepare_data
from aiayn.data.subwords import SubwordSettings
from aiayn.pipeline.stage import running_stage

parser = ArgumentParser(description=__doc__)
parser.add_argument("pair")
pair = parser.parse_args().pair

with running_stage():
    settings = SubwordSettings(**read_json(paths.config("bpe", pair)))
    say(f"{pair}: learning {settings.vocab_size:,} pieces")
    record = prepare_data(pair, settings, paths.CORPORA / pair, paths.ENCODED / pair)
    write_json(paths.result("bpe", pair), record)
    say(f"{pair}: {record['pairs']:,} training pairs encoded, {record['too_long']:,} too long")
