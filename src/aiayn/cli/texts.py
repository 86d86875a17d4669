"""The commands that work on text alone."""

import sys
from collections import Counter
from itertools import islice

from aiayn.base.errors import UserError
from aiayn.base.progress import Progress, say, warn
from aiayn.cli.arguments import (
    Arguments,
    Commands,
    add,
    add_encoding,
    as_options,
    print_columns,
    print_json,
)

PAIRS_AT_ONCE = 50_000  # A smaller corpus that proves faulty prints nothing.
_SCORES = {
    "sacrebleu": "sacreBLEU",
    "chrf": "chrF",
    "bleu_tokenized": "BLEU, tokenised",
    "bleu_compound_split": "compounds split",
}


def add_commands(commands: Commands) -> None:
    parser = add(commands, corpus)
    parser.add_argument("more", nargs="+", metavar="FILE", help="a table, or two aligned files")
    parser.add_argument("--pair", required=True, help="such as en-de")
    add_encoding(parser)
    parser.add_argument(
        "--columns", nargs=2, metavar=("SOURCE", "TARGET"), help="names, or numbers from 1"
    )
    parser.add_argument("--delimiter", help="one sign, or tab")
    parser.add_argument("--quotes", choices=["csv", "text"], help="whether they enclose cells")

    parser = add(commands, score)
    parser.add_argument("more", nargs="+", metavar="OUTPUT", help="a file, or - for stdin")
    parser.add_argument("--reference", required=True, metavar="FILE")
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
    """Print the cleaned pairs that the pipeline would read, as TSV. Counts go to stderr."""
    from aiayn.corpus.own import read_files
    from aiayn.corpus.prepare import drop_blank
    from aiayn.corpus.settings import OWN_FILES, CorpusSettings, languages_of

    with as_options():
        languages_of(arguments.pair)
        settings = CorpusSettings(
            OWN_FILES,
            train_files=tuple(arguments.more),
            encoding=arguments.encoding,
            columns=tuple(int(c) if c.isdecimal() else c for c in arguments.columns or ()),
            delimiter=arguments.delimiter,
            quotes=arguments.quotes,
        )
    dropped: Counter[str] = Counter()
    pairs = drop_blank(read_files(settings.train_files, arguments.pair, settings, dropped), dropped)
    with Progress("reading", "pairs") as progress:
        while chunk := list(islice(pairs, PAIRS_AT_ONCE)):
            progress.clear()
            sys.stdout.writelines(f"{source}\t{target}\n" for source, target in chunk)
            progress.advance(len(chunk))
    sys.stdout.flush()
    reasons = "".join(f", {count:,} dropped ({reason})" for reason, count in dropped.items())
    if not progress.done:
        raise UserError(f"{', '.join(arguments.more)}: no usable pair{reasons}. Check the text.")
    say(f"{progress.done:,} pairs kept{reasons}")


def score(arguments: Arguments) -> None:
    """Score translations: sacreBLEU, chrF, and the paper's tokenised BLEU.

    With several outputs, a paired bootstrap test compares each one's sacreBLEU with the first's.
    """
    from aiayn.corpus.lines import Decoding, read_lines
    from aiayn.corpus.streams import named
    from aiayn.scoring import bleu
    from aiayn.scoring.bootstrap import RESAMPLES
    from aiayn.scoring.significance import paired_bootstrap

    with as_options():
        decoding = Decoding((arguments.language,), arguments.encoding)
    names, language = arguments.more, arguments.language
    references = list(read_lines(named(arguments.reference), decoding))
    if not any(references):
        raise UserError(f"{arguments.reference} holds no text. Name the reference translations.")
    outputs = []
    for name in names:
        lines, count = list(read_lines(named(name), decoding)), len(references)
        if any(lines[count:]) or any(references[len(lines) :]):
            raise UserError(
                f"{named(name)} has {len(lines):,} lines but {arguments.reference} has {count:,}. "
                "Each line of one must translate the same sentence as that line of the other."
            )
        outputs.append([*lines, *[""] * count][:count])
    results = []
    with Progress("scoring", "files", len(names)) as progress:
        for name, lines in zip(names, outputs, strict=True):
            results.append({"output": name, **bleu.score(lines, references, language)})
            progress.advance()
    tests = paired_bootstrap(outputs, references, language) if len(outputs) > 1 else []
    for result, test in zip(results, tests, strict=False):
        result |= test
    if arguments.json:
        print_json(results, indent=2)
        return
    rows = [["output", *_SCORES.values()]]
    rows += [[str(r["output"]), *(f"{r[key]:.2f}" for key in _SCORES)] for r in results]
    if tests:
        rows[0] += ["± 95%", "p"]
        for row, test in zip(rows[1:], tests, strict=True):
            row += [f"{test['half_interval']:.2f}", f"{p:.4f}" if (p := test["p_value"]) else ""]
    print_columns(rows)
    print(f"\nsacreBLEU: {results[0]['signature']}")
    if tests:
        print(f"± and p: of sacreBLEU, against the first output, from {RESAMPLES:,} resamples")


def score_trees(arguments: Arguments) -> None:
    """Score parse trees as EVALB does: labelled recall, precision and F1."""
    from aiayn.corpus.lines import Decoding
    from aiayn.corpus.streams import named
    from aiayn.scoring import evalb

    with as_options():
        decoding = Decoding(encoding=arguments.encoding)
    rules = evalb.read_rules(named(arguments.rules)) if arguments.rules else evalb.COLLINS
    scores = evalb.score_files(named(arguments.gold), named(arguments.test), rules, decoding)
    left_out = {"no parse": scores["skipped"], "other words than the gold tree": scores["errors"]}
    for cause, numbers in left_out.items():
        if listed := ", ".join(map(str, numbers[:20])) + ", …" * (len(numbers) > 20):
            warn(f"{len(numbers):,} sentence(s) have {cause}, and are left out: {listed}.")
    if arguments.json:
        print_json(scores, indent=2)
        return
    valid = scores["sentences"] - sum(map(len, left_out.values()))
    figures = (f"{x:.2f}" for x in (scores["recall"], scores["precision"], scores["f1"]))
    counts = f"{valid:,} of {scores['sentences']:,}"
    print_columns([["sentences", "recall", "precision", "F1"], [counts, *figures]])
