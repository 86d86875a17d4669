"""Counting and dropping duplicates, copied sources and pairs of very unequal length."""

import random
from collections import Counter

import pytest

from aiayn.base.errors import UserError
from aiayn.corpus.filters import finding_faults
from aiayn.corpus.prepare import prepare_corpus, read_split, user_pairs
from aiayn.corpus.settings import FILTERS, SPLITS, CorpusSettings
from aiayn.data.prepare import survey
from aiayn.experiment.resolve import resolve
from aiayn.project.suggested_filters import describe_filters, suggested_filters
from aiayn.project.suggested_settings import Suggester
from project import Project, tiny_params
from readers import write_table
from small import CPU

LATIN, OTHER_LATIN = "abcdefghijklm", "nopqrstuvwxyz"
HAN, THAI = "的一是不了人我在有他这中", "กขคงจฉชซญดตถ"


def made_up(count, letters=OTHER_LATIN, ratio=1.0, spread=0.1, lengths=(30, 150), seed=0):
    """Pairs whose targets have about `ratio` times their sources' characters."""
    rng = random.Random(seed)
    pairs = []
    for _ in range(count):
        length = rng.randint(*lengths)
        other = max(round(length * ratio * rng.lognormvariate(0, spread)), 1)
        pairs.append(
            ("".join(rng.choices(LATIN, k=length)), "".join(rng.choices(letters, k=other)))
        )
    return pairs


def copies_of(pairs):
    return [(source, source) for source, _ in pairs]


def dropped_by(name, pairs):
    with finding_faults() as finder:
        assert list(finder.noting(pairs)) == pairs
        return [
            pair for pair, passes in zip(pairs, finder.passes([name]), strict=True) if not passes
        ]


def prepared(folder, pairs, **settings):
    files = write_table(folder / "all.tsv", pairs)
    corpus = CorpusSettings("files", train_files=files, check_alignment=False, **settings)
    record = prepare_corpus("en-de", corpus, folder, folder)
    return {split: list(read_split(folder, "en-de", split)) for split in SPLITS}, record


def test_the_first_of_equal_pairs_stays_however_far_apart_they_are(monkeypatch):
    monkeypatch.setattr("aiayn.corpus.filters._BLOCK_PAIRS", 7)
    pairs = [("ab", "c"), ("a", "bc"), *random.Random(0).choices(made_up(150), k=300)]
    later = [pair for number, pair in enumerate(pairs) if pair in pairs[:number]]
    assert dropped_by("duplicates", pairs) == later


@pytest.mark.parametrize(
    ("letters", "ratio"), [(OTHER_LATIN, 1.1), (HAN, 0.28), (THAI, 0.95), (OTHER_LATIN, 8)]
)
@pytest.mark.parametrize("direction", [1, -1])
def test_lengths_are_judged_by_the_corpuss_own_ratio(letters, ratio, direction):
    cut = made_up(5, letters, ratio / 8, lengths=(100, 150))
    swollen = made_up(5, letters, ratio * 8, lengths=(30, 40))
    pairs = [pair[::direction] for pair in cut + made_up(300, letters, ratio) + swollen]
    assert dropped_by("length_ratio", pairs) == pairs[:5] + pairs[-5:]


@pytest.mark.parametrize(
    ("usual", "pair"),
    [
        (made_up(99), ("FAQ", "Häufig gestellte Fragen")),
        (made_up(99), ("Are you sure?", "Ja?")),
        (made_up(99, HAN, 0.22), (f"Open {LATIN * 9}", f"打开 {LATIN * 9}")),
        (made_up(99, THAI, 1.3), (f"Open {LATIN * 9}", f"เปิด {LATIN * 9}")),
        (made_up(99, ratio=0.1, spread=0.6, lengths=(900, 999)), ("a" * 900, "z" * 400)),
    ],
)
def test_short_segments_names_in_another_script_and_summaries_stay(usual, pair):
    assert dropped_by("length_ratio", [*usual, pair]) == []


def test_filters_change_the_training_text_alone_and_are_counted_in_turn(tmp_path):
    good, copies = made_up(200), copies_of(made_up(100, seed=1))
    cut = made_up(30, ratio=0.05, lengths=(100, 150))
    pairs = 2 * (good + copies) + cut
    plain, plain_record = prepared(tmp_path, pairs)
    found, record = prepared(tmp_path, pairs, filters=FILTERS[::-1])
    assert (found["dev"], found["test"]) == (plain["dev"], plain["test"])
    held_out = {*found["dev"], *found["test"]}
    good, copies, cut = ([p for p in kind if p not in held_out] for kind in (good, copies, cut))
    assert len(copies) < 100  # Both kinds are in the held-out sets.
    assert len(cut) < 30
    assert found["train"] == good
    assert record["filters"] == {
        "duplicates": {"dropped": len(good + copies), "kept": len(good + copies + cut)},
        "copies": {"dropped": len(copies), "kept": len(good + cut)},
        "length_ratio": {"dropped": len(cut), "kept": len(good)},
    }
    assert sum(record["pairs"].values()) + sum(record["dropped"].values()) == len(pairs)
    assert "filters" not in plain_record
    assert Counter(prepared(tmp_path, pairs, filters=("copies",))[0]["train"]) == Counter(
        2 * good + cut
    )


def test_a_filter_that_is_unknown_or_leaves_nothing_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"data\.filters drops all 80 en-de training pairs"):
        prepared(tmp_path, copies_of(made_up(100)), filters=("copies",))
    params = tiny_params()
    params["data"].update(filters=["copy"])
    with pytest.raises(UserError, match=r"data\.filters .* 'duplicates', 'copies' or 'length_"):
        resolve(params)


USUAL = made_up(200)
WORDS = made_up(200, lengths=(6, 12))


@pytest.mark.parametrize(
    ("pairs", "filters", "said"),
    [
        (USUAL, [], "Found 0 duplicates, 0 copied sources and 0 pairs"),
        (USUAL + 2 * copies_of(USUAL[:5]), ["duplicates", "copies"], "drops 10 of these 210"),
        ([*USUAL, ("a" * 200, "z")], ["length_ratio"], "and 1 pair of very unequal length"),
        (USUAL + copies_of(USUAL[:80]), [], "copies stays off: so many"),
        (copies_of(USUAL), [], "copies stays off: so many"),
        ([(s, f"{s}e") for s, _ in USUAL] + copies_of(USUAL[:3]), [], "close to their sources"),
        (WORDS + copies_of(WORDS[:3]), [], "words and names"),
        (3 * USUAL, [], "duplicates stays off"),
        (USUAL + made_up(50, ratio=9), [], "length_ratio stays off"),
    ],
)
def test_init_turns_on_the_filters_that_suit_the_corpus(pairs, filters, said):
    found = survey(pairs)
    assert suggested_filters(found) == filters
    assert said in describe_filters(found)


def test_the_suggested_filters_reach_the_settings(at_a_fixed_speed):
    surveys = {"train": survey(USUAL + USUAL[:5])}
    params, _ = Suggester("en-de", CorpusSettings(), surveys, CPU).suggest(None)
    assert resolve(params).base.data.corpus.filters == ("duplicates",)


def test_the_command_counts_and_still_prints_every_pair(tmp_path):
    pairs = [*USUAL, *USUAL[:2], *copies_of(USUAL[:3]), ("a" * 200, "z")]
    write_table(tmp_path / "a.tsv", pairs)
    done = Project(tmp_path).command("corpus", "a.tsv", "--pair", "en-de")
    assert len(done.stdout.splitlines()) == len(pairs)
    assert "Found 2 duplicates, 3 copied sources and 1 pair of very unequal length." in done.stderr


@pytest.mark.parametrize(
    ("pair", "files", "counts"),
    [
        ("en-swa", ["mafand/train.en.xz", "mafand/train.swa.xz"], [445, 470, 67]),
        ("src-tgt", ["g2p/hun_train.tsv"], [0, 0, 0]),
    ],
)
def test_real_corpora_have_their_known_counts(test_data, pair, files, counts):
    """Of MAFAND's 106 pairs with a ratio of characters over 3, the short ones stay."""
    settings = CorpusSettings("files", train_files=tuple(str(test_data / name) for name in files))
    faults = survey(user_pairs(pair, settings, "train", Counter())).faults
    assert [faults.dropped_by([name]) for name in FILTERS] == counts
