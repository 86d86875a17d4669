"""The commands that work on text alone."""

import sys
from collections import Counter
from itertools import islice
from typing import Any

from aiayn.base.errors import UserError
from aiayn.base.progress import Progress, say, warn
from aiayn.cli.arguments import (
    Arguments,
    Commands,
    add,
    add_encoding,
    add_reading_options,
    as_options,
    print_json,
    print_table,
    reading_settings,
)

PAIRS_AT_ONCE = 50_000  # A smaller corpus that proves faulty prints nothing.
MAX_SCORED_CHARACTERS = 100_000  # in a line
_COLUMNS = {
    "output": "output",
    "sacrebleu": "sacreBLEU",
    "chrf": "chrF",
    "bleu_tokenized": "BLEU, tokenised",
    "bleu_compound_split": "compounds split",
    "exact_match": "exact",
    "wer": "WER",
    "half_interval": "± 95%",
    "p_value": "p",
}


def add_commands(commands: Commands) -> None:
    parser = add(commands, corpus)
    parser.add_argument("more", nargs="+", metavar="FILE", help="a table, or two aligned files")
    parser.add_argument("--pair", required=True, help="such as en-de")
    add_reading_options(parser)

    parser = add(commands, score)
    parser.add_argument("more", nargs="+", metavar="OUTPUT", help="a file, or - for stdin")
    parser.add_argument(
        "--reference", required=True, action="append", metavar="FILE", help="may be repeated"
    )
    parser.add_argument("--tokenize", metavar="NAME", help="sacreBLEU's; default: by the language")
    parser.add_argument("--language", required=True, help="of the reference, such as de")
    parser.add_argument("--json", action="store_true", help="print a list, with an object a file")
    add_encoding(parser)

    parser = add(commands, score_trees)
    parser.add_argument("gold", metavar="GOLD", help="the right trees, in brackets")
    parser.add_argument("test", metavar="TEST", help="the parser's; - for stdin")
    parser.add_argument("--rules", metavar="FILE.prm", help="EVALB's; default: the Collins rules")
    parser.add_argument("--json", action="store_true", help="print an object")
    add_encoding(parser)


def corpus(arguments: Arguments) -> None:
    """Print the cleaned pairs that the pipeline would read, as TSV. The rest goes to stderr."""
    from aiayn.corpus.filters import finding_faults
    from aiayn.corpus.prepare import count_of_kept, user_pairs
    from aiayn.corpus.settings import FILTERS

    settings = reading_settings(arguments, arguments.more)
    dropped: Counter[str] = Counter()
    with Progress("reading", "pairs") as progress, finding_faults() as finder:
        pairs = finder.noting(user_pairs(arguments.pair, settings, "train", dropped))
        while chunk := list(islice(pairs, PAIRS_AT_ONCE)):
            progress.clear()
            sys.stdout.writelines(f"{source}\t{target}\n" for source, target in chunk)
            progress.advance(len(chunk))
        sys.stdout.flush()
        faults = finder.counts()
    if faults.dropped_by(FILTERS):
        say(f"{faults.summary()} data.filters can drop them.")
    say(count_of_kept(progress.done, dropped, arguments.more))


def score(arguments: Arguments) -> None:
    """Score translations: sacreBLEU, chrF, tokenised BLEU, exact match and word error rate.

    With several outputs, a paired bootstrap test compares each one's sacreBLEU with the first's.
    """
    from aiayn.base.resources import cores
    from aiayn.scoring import bootstrap, metrics

    names, language, tokenize = arguments.more, arguments.language, arguments.tokenize
    with as_options():
        metrics.sacrebleu_for(language, tokenize)
    references, outputs = _read_aligned(arguments)
    with Progress("scoring", "lines", sum(map(len, outputs))) as progress:
        counts = [
            metrics.count(lines, references, language, tokenize, cores(), progress.advance)
            for lines in outputs
        ]
    results: list[dict[str, Any]] = [
        {"output": name, **found.scores()} for name, found in zip(names, counts, strict=True)
    ]
    if len(outputs) > 1:
        tests = bootstrap.paired_bootstrap([found.by_score["sacrebleu"] for found in counts])
        results = [result | test for result, test in zip(results, tests, strict=True)]
    if arguments.json:
        print_json(results, indent=2)
        return
    columns = {key: title for key, title in _COLUMNS.items() if key in results[0]}
    rows = [[_cell(key, result[key]) for key in columns] for result in results]
    print_table(list(columns.values()), rows)
    print(f"\nsacreBLEU: {results[0]['signature']}")
    if len(outputs) > 1:
        resamples = f"{bootstrap.RESAMPLES:,} resamples"
        print(f"± and p: of sacreBLEU, against the first output, from {resamples}")


def _cell(key: str, value: str | float | None) -> str:
    if not isinstance(value, int | float):
        return value or ""
    return f"{value:.4f}" if key == "p_value" else f"{value:.2f}"


def _read_aligned(arguments: Arguments) -> tuple[list[list[str]], list[list[str]]]:
    """The references' lines and the outputs', as many of each."""
    from aiayn.corpus.encodings import Charset
    from aiayn.corpus.lines import read_lines
    from aiayn.corpus.streams import named

    with as_options():
        charset = Charset((arguments.language,), arguments.encoding)
    names = [*arguments.reference, *arguments.more]
    references = len(arguments.reference)
    texts = [list(read_lines(named(name), charset)) for name in names]
    count = len(texts[0])
    for number, (name, lines) in enumerate(zip(names, texts, strict=True)):
        if number < references and not any(lines):
            raise UserError(f"{name} holds no text. Name the reference translations.")
        if any(lines[count:]) or any(texts[0][len(lines) :]):
            raise UserError(
                f"{named(name)} has {len(lines):,} lines but {names[0]} has {count:,}. "
                "Each line of one must translate the same sentence as that line of the other."
            )
        if long := [n for n, line in enumerate(lines, 1) if len(line) > MAX_SCORED_CHARACTERS]:
            raise UserError(
                f"{named(name)}, line {long[0]}: longer than the limit of "
                f"{MAX_SCORED_CHARACTERS:,} characters. Give each sentence a line of its own."
            )
    texts = [lines[:count] + [""] * (count - len(lines)) for lines in texts]
    return texts[:references], texts[references:]


def score_trees(arguments: Arguments) -> None:
    """Score parse trees as EVALB does: labelled recall, precision and F1."""
    from aiayn.corpus.encodings import Charset
    from aiayn.corpus.streams import named
    from aiayn.scoring import evalb

    with as_options():
        charset = Charset(encoding=arguments.encoding)
    rules = evalb.read_rules(named(arguments.rules)) if arguments.rules else evalb.COLLINS
    scores = evalb.score_files(named(arguments.gold), named(arguments.test), rules, charset)
    left_out = {"no parse": scores["skipped"], "other words than the gold tree": scores["errors"]}
    for cause, numbers in left_out.items():
        if numbers:
            listed = ", ".join(map(str, numbers[:20])) + (", …" if len(numbers) > 20 else "")
            warn(f"{len(numbers):,} sentence(s) have {cause}, and are left out: {listed}.")
    if arguments.json:
        print_json(scores, indent=2)
        return
    valid = scores["sentences"] - sum(map(len, left_out.values()))
    figures = (f"{x:.2f}" for x in (scores["recall"], scores["precision"], scores["f1"]))
    counts = f"{valid:,} of {scores['sentences']:,}"
    print_table(["sentences", "recall", "precision", "F1"], [[counts, *figures]])
