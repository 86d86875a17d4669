"""Reading a user's files, for the tests of their formats."""

from collections import Counter

import pytest

from aiayn.corpus.prepare import drop_blank
from aiayn.corpus.settings import CorpusSettings
from aiayn.corpus.user_files import read_files
from project import INPUTS

SIX = [
    ("The dog sleeps.", "Der Hund schläft."),
    ("Yes, I know.", "Ja, ich weiß."),
    ('He said "hello" to me.', "Er sagte „hallo“ zu mir."),
    ("It costs 3.50 euros.", "Es kostet 3,50 Euro."),
    ("Good morning", "Guten Morgen"),
    ("We are going home.", "Wir gehen nach Hause."),
]


def read(files, pair="en-de", folder=INPUTS, **settings):
    names, dropped = tuple(str(folder / name) for name in files.split()), Counter()
    found = read_files(names, pair, CorpusSettings("files", train_files=names, **settings), dropped)
    return list(drop_blank(found, dropped)), dropped


@pytest.fixture
def written(tmp_path):
    def read_written(files, pair="en-de", **settings):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read(" ".join(files), pair, tmp_path, **settings)[0]

    return read_written


def write_table(path, pairs):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs))
    return (str(path),)
