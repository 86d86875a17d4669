"""The end of the page: how its figures were made, and where its files are."""

from pathlib import Path

from aiayn.experiment.record import TEST
from aiayn.experiment.results import Results
from aiayn.report.differences import LEVEL
from aiayn.report.formats import markdown_text
from aiayn.report.parts import Studies
from aiayn.report.publishing import TRANSLATIONS

_SHARED = """\
- **Decoding.** Beam {beam_size}, length penalty α {alpha}, and at most the input's length +
  {extra_length} subword tokens.
- **Scores.** sacreBLEU is `{signature}`. Perplexity (PPL) is per subword token and without label
  smoothing, so it compares only within one vocabulary.
- **Intervals.** A score's is a 95% bootstrap interval, from 1,000 resamples of the sentences. For a
  system with several seeds, it also allows for their spread.
"""
_OWN = """\
- **Exact match** is the share of outputs that equal their reference. The word error rate (WER) is
  the insertions, deletions and substitutions for each 100 reference words.
"""
_PAPER = """\
- **Differences.** Each is a variation minus the base, in points of sacreBLEU or as a percentage of
  perplexity or cost. Its {level} interval is from paired resamples, and from the spread of the rows
  that have several seeds, which all rows are taken to share. Here it allows for {allowed_for}.
- **Other kinds of BLEU.** Tokenised BLEU, as in the paper, is cased, with Moses' tokeniser and
  German compounds split at hyphens. Lowercased BLEU, as in papers on Multi30k, also has its
  punctuation normalised.
- **Subword tokens.** Sentencepiece BPE, with one vocabulary for each pair. The paper used other
  tools.
- **Table 2** scores averaged checkpoints. FLOPs are the matrix multiplications of all forward and
  backward passes.
- **Table 3** scores each run's last checkpoint, as the paper does{patience}. A row is clearly
  better or worse if its paired test holds after Holm's correction for the number of rows.
"""
_FILES = """\
- Each picture is a link to its PDF. [references.bib](references.bib) has what to cite.
- [runs/](runs) holds the records from which `aiayn report` makes this whole report again.
- [provenance.json](provenance.json) holds the commit, settings, hashes, versions and hardware.
"""


def method(results: Results, studies: Studies) -> str:
    search, signature = results.base.evaluation["search"], results.base.scores(TEST)["signature"]
    text = _SHARED.format(signature=signature, **search)
    if results.is_own:
        text += _OWN
    else:
        patient = any(run.settings["patience"] for run in results.runs)
        patience = ", or its best where `train.patience` is set" if patient else ""
        text += _PAPER.format(level=LEVEL, allowed_for=results.allowed_for(), patience=patience)
    notes = {title: section.method for title, section in studies.sections.items()}
    notes |= {title: f"This study was left out. {why}" for title, why in studies.left_out.items()}
    lines = (
        f"- **{markdown_text(short(title))}.** {markdown_text(note)}\n"
        for title, note in notes.items()
        if note
    )
    return text + "".join(lines)


def files(folder: Path) -> str:
    """Git may leave the translations out, so they get no link."""
    if (folder / TRANSLATIONS).is_dir():
        return f"{_FILES}- `{TRANSLATIONS}/` holds each system's test output, for its first seed.\n"
    return _FILES


def short(title: str) -> str:
    return title.partition(":")[0]
