"""Learn one language pair's joint vocabulary from its training text, and encode with it."""

from argparse import ArgumentParser

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.digests import require_unchanged
from aiayn.base.files import file_sha256, locate, read_json, visible, write_json
from aiayn.base.progress import say
from aiayn.data.prepare import prepare_data
from aiayn.data.settings import SubwordSettings
from aiayn.data.vocabulary import Vocabulary
from aiayn.runner.stage import running_stage

parser = ArgumentParser(description=__doc__)
parser.add_argument("pair")
pair = parser.parse_args().pair

with running_stage():
    config = read_json(paths.config("bpe", pair))
    given = config["files_sha256"]  # the vocabulary of `train.init_from`
    vocabulary = next((Vocabulary.load(locate(name).parent) for name in given), None)
    require_unchanged(given)
    settings = SubwordSettings(**config["settings"])
    say(f"{pair}: {'taking' if given else 'learning'} {settings.vocab_size:,} subword tokens")
    record = prepare_data(
        pair, settings, paths.CORPORA / pair, paths.ENCODED / pair, (), vocabulary
    )
    hashes = {path.name: file_sha256(path) for path in visible((paths.ENCODED / pair).iterdir())}
    write_json(paths.result("bpe", pair), {"encoding": record, "sha256": hashes})
    say(f"{pair}: {record['pairs']:,} training pairs encoded, {record['too_long']:,} too long")
