import pytest

from aiayn.data.text_stats import TextStats, measure_text, same_numbers
from aiayn.data.vocabulary import Vocabulary
from project import STORED_MODEL

VOCABULARY = Vocabulary.load(STORED_MODEL)


@pytest.mark.parametrize(
    ("source", "target", "prose", "paragraphs"),
    [
        ("The dog sleeps.", "Der Hund schläft.", 1, 0),
        ("Save the file", "ファイルを保存", 1, 0),
        ('It rains. "We stay."', "Es regnet. „Wir bleiben.“", 1, 1),
        ("下雨了。我们不走。", "It rains. We stay.", 1, 1),
        ("oiseau", "w a z o", 0, 0),
        ("a b c d", "d c b a", 0, 0),
        ("3 + 14 * 2", "thirty one", 0, 0),
        ("add one to it", "x[i] = f(x[i]) + 1;", 0, 0),
    ],
)
def test_kinds_of_text(source, target, prose, paragraphs):
    stats = measure_text([(source, target)], VOCABULARY)
    assert (stats.prose, stats.paragraphs) == (prose, paragraphs)


def test_the_ratios_of_two_pairs_that_can_be_counted_by_hand():
    # A letter of this script takes two tokens, and a digit or a space one.
    stats = measure_text([("ДА 25", "дадада 25"), ("да 25", "дадада 52")], VOCABULARY)
    scripts = {"CYRILLIC": 0.4, "DIGIT": 0.4}
    assert stats == TextStats(16 / 8, 0, 0, capitals=0.5, numbers_kept=0.5, byte_scripts=scripts)


@pytest.mark.parametrize(
    ("source", "target", "same"),
    [
        ("1,250,000.75 on 03/14", "1 250 000,75 am 14.3.", True),
        ("45 and 12", "٤٥", True),
        ("14 March 2024", "2024年3月14日", True),
        ("13", "dreizehn", False),
        ("45 and 45", "45", False),
        ("9" * 5000, "9" * 4999, False),
    ],
    ids=range(6),
)
def test_the_same_numbers(source, target, same):
    assert same_numbers(source, target) == same
