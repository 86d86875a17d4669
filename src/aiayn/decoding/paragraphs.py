"""Lines that hold several sentences. A model of single sentences would leave some out."""

from collections.abc import Iterator

from aiayn.base.progress import warn
from aiayn.corpus.languages import language_of


def sentences_of(paragraph: str, language: str) -> list[str]:
    from sentencex import segment

    return [*filter(None, map(str.strip, segment(language_of(language), paragraph)))]


def warning_of_paragraphs(lines: Iterator[str], language: str, name: object) -> Iterator[str]:
    """The same lines, with a warning at the first that has several sentences."""
    for number, line in enumerate(lines, start=1):
        if several := len(sentences_of(line, language)) > 1:
            warn(
                f"{name}, line {number} has several sentences, and the model may leave some out. "
                "--split-sentences translates each apart."
            )
        yield line
        if several:
            yield from lines
