"""From a line of a document to the plain sentences that a model was trained on.

A line loses its indentation and list mark, and is split into sentences. In each, addresses, tags,
placeholders and characters that the model never saw are protected: they reach the output as they
stand. The rest is put into the spelling that the model knows.
"""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import regex

from aiayn.base.errors import UserError
from aiayn.corpus.languages import language_of, script_of
from aiayn.corpus.lines import normalize
from aiayn.data.text_stats import UNSPACED, TextStats, script_name
from aiayn.data.vocabulary import Vocabulary

# The shares of its training text from which on a model counts as trained on such text.
PROSE = 0.5
PARAGRAPHS = 0.3
CAPITALS = 0.1
NUMBERS_KEPT = 0.5

LONGEST_ACRONYM = 4  # letters
WINDOW = 2_000  # characters. The search for sentences takes quadratic time on some text.

_LINE_BREAK = regex.compile(r"(?<![\p{L},][ \r]?)\n|\n(?!\p{Ll})")  # unless it wraps a sentence
_INDENTATION = regex.compile(r"[ \t\xa0\u3000]*")
_STOPS = r"\p{Sentence_Terminal};"  # Greek asks with a semicolon.
_INNER_STOP = regex.compile(rf"[{_STOPS}][^\w{_STOPS}]*+\w")
# The library goes on after an ellipsis or a colon, and a model then drops one of the two sides.
_OTHER_BOUNDARY = regex.compile(r"\p{L}(?:…|\.\.\.|:)( ++)(?=\p{Lu}\p{L}*+ \p{L}++ \p{L})")
_WORDS_AT_A_STOP = regex.compile(r"\b(\p{L}++)\.( ++)(?=(\p{Lu}\p{Ll}*+) \p{Ll})")
_NUMERAL = r"\d++(?:[.,:/-]\d++)*+"
_NUMBER = regex.compile(rf"""("?\p{{Sc}}?[A-Za-z]{{0,3}}{_NUMERAL}(?:[A-Za-z]{{1,3}}\b|[%"])?)""")
_QUOTE = regex.compile(r"""(["“”„«»「」『』()\[\]{}（）]|^['‘]|(?<=[.!?])['’]$)""")
_LAST_COLON = regex.compile(r"(:)$")
_INCHES = regex.compile(r'(?<=\d)"')
_AROUND_SENTENCES = regex.compile(r"""["“”„«»「」『』()\[\]{}<>（）*]|(?<!\w)['‘’]|['‘’](?!\w)""")
# Joiners belong to the scripts after Latin, Greek and Cyrillic, and to emoji.
_INVISIBLE = regex.compile(
    r"[\xad\u2060\u200e\u200f\u202a-\u202e\u2066-\u2069]|(?<![^\0-\u052f])[\u200b-\u200d]++"
)
_PLAIN_SIGNS = (
    dict.fromkeys("‘’‚ʼ´", "'") | dict.fromkeys("“”„«»", '"') | dict.fromkeys("‐‑–—", "-")
)
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*+(?:['’]\p{L}++)?")
_PLAIN_WORDS = regex.compile(r"\p{L}[\p{L} ,'-]*+[.!?]?")
_LETTER = regex.compile(r"\p{L}")

# What stands in a document and is not language. No pattern is tried again within a run that it has
# just failed on, so a long line takes no longer than its parts.
_NOT_A_SENTENCE = r"(?!(?:\p{L}++[ ]){3})"  # Prose can stand in any kind of brackets.
_TAG = rf"</?(?=[A-Za-z\d]){_NOT_A_SENTENCE}[^<>]{{0,1000}}+> | <[!%?][^<>]{{0,1000}}+>"
_ESCAPE = r"&\#?\w{1,30}; | \\[nrt](?![a-z]) | \x1b\[[\d;]{0,30}[A-Za-z]"  # and colour codes
_CODE = r"`[^`]{1,1000}+` | ^```.*"
_AROUND_A_LINK = r"!?\[(?=[^\[\]]{1,200}+\]\() | \]\([^\s()]*+\)"  # in Markdown
_PLACEHOLDER = rf"""
      \$?\{{\{{[^{{}}]{{0,200}}+\}}\}} | [$%]?\{{{_NOT_A_SENTENCE}[^{{}}]{{0,200}}+\}}
    | \[\[\w{{1,50}}\]\] | __[A-Z\d]{{1,50}}__ | %[A-Z_]{{2,50}}% | \$[A-Za-z_]\w*+
    | (?<!\d)%(?:\(\w{{1,50}}\)|\d\$)?[\d.]{{0,5}}[sdif@](?![a-z])
"""
_URL_OR_PATH = rf"""
    (?:[A-Za-z][A-Za-z+]*+://|www\.|mailto:|[A-Z]:\\|[.~]{{0,2}}/(?=[A-Za-z.]))
    (?:[^\s<>"()\[\]{UNSPACED}，。]|\([^\s()]*+\))+(?<![\p{{P}}--[/_=)]])
"""
_MAIL_OR_HANDLE = r"[A-Za-z\d_.+-]*+@[A-Za-z\d_-]++(?:\.[A-Za-z\d_-]++)*+ | \#[A-Za-z]\w*+"
_HOST_OR_FILE = r"""
    (?=\w\w)(?:[A-Za-z\d_-]++\.(?=[A-Za-z\d]))++
    (?: com | org | net | edu | gov | info | [a-z]{2} | pdf | txt | html? | png | jpe?g | gif
      | docx? | xlsx? | pptx? | csv | json | xml | ya?ml | zip | exe)\b(?:/[\w/-]*+)?
"""
_SNAKE_CASE = r"[A-Za-z\d]++(?:_[A-Za-z\d]++)++(?:\.[a-z]{2,4}\b)?"
_VERSION = r"[vV]\d++(?:\.\d++)++"
# As in A4 or a hash. A digit follows a letter, which it does not in 21st or 5km.
_SERIAL = r"(?=[A-Za-z\d-]{0,40}?[A-Za-z]\d)[A-Za-z\d]++(?:-[A-Z\da-f]++\b)*+"
_IDENTIFIER = f"{_SNAKE_CASE} | {_VERSION} | {_SERIAL}"
_WORD_START = r"(?<![A-Za-z\d_.+\\/@\#~:-])(?=[!-~])"

# Its one group is a span that has to reach the output as it stands.
PROTECTED = regex.compile(
    rf"""( {_TAG} | {_ESCAPE} | {_CODE} | {_AROUND_A_LINK} | {_PLACEHOLDER}
    | {_WORD_START}(?:{_URL_OR_PATH} | {_MAIL_OR_HANDLE} | {_HOST_OR_FILE} | {_IDENTIFIER}))""",
    regex.VERBOSE | regex.V1,
)
# No sentence goes on over one of these tags, or into a table's next cell.
BREAK = regex.compile(r"(?i)<(?:br|hr|p|div|li|t[dhr]|d[dt]|h[1-6])\b[^<>]{0,1000}+>|(?<= )\|(?= )")
LIST_MARKS = regex.compile(
    r"""(?:(?:
      [-*+•‣◦▪–—] | >++ | \#{1,6} | \[[ xX]\]
    | \d{1,3}(?:\.\d{1,3}){0,4}[.)]
    | \(?(?:\w|\d\d|[ivx]{2,4})\) | (?:[a-z]|[ivx]{2,4}|[IVX]{2,4})\.
    )\p{Zs}++)*+""",
    regex.VERBOSE,
)


@dataclass(frozen=True)
class Sentence:
    original: str
    parts: list[str]  # text to translate, a protected span, text to translate, and so on
    in_capitals: bool = False

    @property
    def spans(self) -> list[str]:
        return self.parts[1::2]

    def has_words(self) -> bool:
        return any(map(_LETTER.search, self.parts[::2]))

    def protecting(self, pattern: regex.Pattern) -> "Sentence":
        """`pattern` is one group."""
        parts = pattern.split(self.parts[0])
        for span, text in zip(self.spans, self.parts[2::2], strict=True):
            parts += [span, *pattern.split(text)]
        return replace(self, parts=parts)

    def with_text(self, change: Callable[[str], str]) -> "Sentence":
        """The protected spans stay as they are."""
        parts = self.parts.copy()
        parts[::2] = map(change, parts[::2])
        return replace(self, parts=parts)

    def protecting_numbers(self) -> "Sentence":
        return self.protecting(_NUMBER)


@dataclass(frozen=True)
class Line:
    margin: str  # its indentation and list marks
    sentences: list[Sentence]
    gaps: list[str]  # between them: a space, nothing, or line breaks and the next margin


def splits_sentences(text_stats: TextStats) -> bool:
    """Whether a model with such training text gets a line's sentences apart, by default."""
    return text_stats.prose >= PROSE and text_stats.paragraphs < PARAGRAPHS


class DocumentReader:
    """For one model. If that was not trained on prose, it gets its text as it stands."""

    def __init__(
        self, vocabulary: Vocabulary, text_stats: TextStats, language: str, split: bool | None
    ) -> None:
        self._vocabulary = vocabulary
        self._text_stats = text_stats
        self._language = language
        self._characters = vocabulary.characters() | set("0123456789")
        self.is_prose = text_stats.prose >= PROSE and any(map(str.isalpha, self._characters))
        self.keeps_numbers = self.is_prose and text_stats.numbers_kept >= NUMBERS_KEPT
        self._splits = splits_sentences(text_stats) if split is None else split

    def read(self, line: str) -> Line:
        if not self.is_prose:
            texts, gaps = self._split(normalize(line))
            return Line("", [Sentence(text, [text]) for text in texts], gaps)
        text = line.rstrip()
        if self._is_plain(text):
            return Line("", [Sentence(text, [text])], [])
        text = _INVISIBLE.sub("", text)
        sentences: list[Sentence] = []
        gaps = []
        margin = ""
        # From Python or MLflow, one string can be a whole document.
        for row in _LINE_BREAK.split(text) if self._splits else [text]:
            words = normalize(row)
            marks = LIST_MARKS.match(words)[0]
            texts, inner_gaps = self._split(words.removeprefix(marks))
            if texts:
                gaps += [margin + _INDENTATION.match(row)[0] + marks, *inner_gaps]
                sentences += map(self._sentence, texts)
                margin = ""
            margin += "\n"
        return Line(gaps[0] if gaps else "", sentences, gaps[1:])

    def may_copy(self, span: str) -> bool:
        """Whether the model may have learnt to carry this span over by itself."""
        return not self._unseen(span) and not _QUOTE.fullmatch(span)

    def _is_plain(self, text: str) -> bool:
        """Most lines are one sentence of known words, and need none of the slower steps."""
        is_words = text[1:].islower() and _PLAIN_WORDS.fullmatch(text)
        return bool(is_words) and self._characters.issuperset(text) and normalize(text) == text

    def _split(self, text: str) -> tuple[list[str], list[str]]:
        """The sentences, and the gaps between them."""
        found = self._later_sentences(text) if self._splits else ()
        starts = sorted({start + (text[start] == " ") for start in found} - {0})
        texts = [text[start:end].strip() for start, end in pairwise([0, *starts, len(text)])]
        gaps = [" " if text[start - 1] == " " else "" for start in starts]
        return texts if text else [], gaps

    def _later_sentences(self, text: str) -> Iterator[int]:
        """Where they start. The library ends none within quotes or brackets, so it sees none."""
        yield from (found.start() for found in BREAK.finditer(text))
        mask = PROTECTED.sub(_masked, text)
        mask = _AROUND_SENTENCES.sub("\0", mask)
        spaced = mask.replace("\0", " ")
        boundaries = [found.span(1) for found in _OTHER_BOUNDARY.finditer(spaced)]
        if _INNER_STOP.search(spaced):
            boundaries += _boundaries(spaced, language_of(self._language))
            boundaries += self._before_common_words(spaced)
        for end, start in boundaries:
            between = mask[end:start]
            if not ("\0" in between and mask[start].islower()):  # as in: "Why?" he asked.
                yield end + between.rindex(" ") if " " in between else start

    def _before_common_words(self, text: str) -> Iterator[tuple[int, int]]:
        """The library takes words such as "ill" and "art" for abbreviations, whatever follows."""
        for found in _WORDS_AT_A_STOP.finditer(text):
            last, _, first = found.groups()
            may_be_name = len(first) > 1 and (len(last) == 1 or not last.islower())  # Mr. Brown
            if not may_be_name and len(self._vocabulary.encode([first.lower()])[0]) == 1:
                yield found.span(2)

    def _sentence(self, text: str) -> Sentence:
        sentence = Sentence(text, PROTECTED.split(text))
        quotes = [quote for part in sentence.parts[::2] for quote in _QUOTE.findall(part)]
        is_unpaired = len(quotes) % 2 and len(quotes) > len(_INCHES.findall(text))
        if is_unpaired or quotes == [text[0], text[-1]]:
            sentence = sentence.protecting(_QUOTE)
        if text.endswith(":"):  # A model would write a full stop.
            sentence = sentence.protecting(_LAST_COLON)
        sentence = self._in_usual_case(sentence)
        unseen = self._unseen("".join(sentence.parts[::2]))
        if not unseen:
            return sentence
        known = {sign: plain for sign in unseen if (plain := self._known_form(sign))}
        sentence = sentence.with_text(lambda text: text.translate(str.maketrans(known)))
        unseen -= set(known)
        return sentence.protecting(_runs_of(unseen)) if unseen else sentence

    def _unseen(self, text: str) -> set[str]:
        in_bytes = set(text) - self._characters
        learnt = self._text_stats.byte_scripts
        if learnt is None and in_bytes and script_of(self._language) not in ("Latn", ""):
            # Nothing is noted, and fine-tuning may have taught it the source's script in bytes.
            return {sign for sign in in_bytes if unicodedata.category(sign)[0] not in "LM"}
        return {sign for sign in in_bytes if script_name(sign) not in (learnt or ())}

    def _known_form(self, sign: str) -> str | None:
        """Of a typographic sign, a ligature, a wide letter, or a capital."""
        plain = unicodedata.normalize("NFKC", sign) if sign.isalpha() else sign
        forms = (_PLAIN_SIGNS.get(sign, plain), plain.lower())
        return next((form for form in forms if not self._unseen(form)), None)

    def _in_usual_case(self, sentence: Sentence) -> Sentence:
        """Of a sentence in capitals, of a title, and of words that are stressed by capitals."""
        words = _WORD.findall(" ".join(sentence.parts[::2]))
        raised = [word for word in words if word[1:].isupper()]
        is_title = _is_title(words)
        if not (raised or is_title) or self._text_stats.capitals >= CAPITALS:
            return sentence
        in_capitals = len(raised) > 1 and all(map(str.isupper, words))
        changing = set(words if in_capitals or is_title else raised)
        usual = {word: self._usual_form(word, in_capitals) for word in changing}
        parts = sentence.with_text(partial(_WORD.sub, lambda w: usual.get(w[0], w[0]))).parts
        if sentence.parts[0][:1].isupper():
            parts[0] = parts[0][:1].upper() + parts[0][1:]
        whole_word = len(words) == 1 and usual.get(words[0], words[0]) != words[0]
        return replace(sentence, parts=parts, in_capitals=in_capitals or whole_word)

    def _usual_form(self, word: str, in_capitals: bool) -> str:
        """The vocabulary shows a word's usual case, since that takes the fewest tokens."""
        forms = [word.lower(), word.capitalize(), word]
        tokens = list(map(len, self._vocabulary.encode(forms)))
        # Among small letters, a short word in capitals may be an acronym, unless it is common.
        is_common = min(tokens) == 1 and (tokens[-1] > 2 or not word.isupper())
        is_stressed = word[1:].isupper() and len(word) > LONGEST_ACRONYM
        return forms[tokens.index(min(tokens))] if in_capitals or is_common or is_stressed else word


def _is_title(words: list[str]) -> bool:
    """As in "A Day in the Park", where only a few short words start with a small letter."""
    small = [word for word in words if not word[0].isupper()]
    return len(words) > 3 and len(small) <= len(words) / 4 and all(len(word) < 4 for word in small)


def _masked(span: regex.Match) -> str:
    """To the search for sentences, a tag or escape is a bracket, and any other span a name."""
    return ("\0" if span[0][0] in "<\\\x1b" else "X") * len(span[0])


def _boundaries(text: str, language: str) -> Iterator[tuple[int, int]]:
    """Where each sentence ends, and the next one starts."""
    try:
        from sentencex import get_sentence_boundaries
    except ImportError:  # as on a GPU host that has only what training needs
        cure = "Run `pip install sentencex`, or pass --no-split-sentences."
        raise UserError(f"Finding the sentences of a line needs sentencex. {cure}") from None

    offset = 0
    while offset < len(text):
        window = text[offset : offset + WINDOW]
        start = 0
        found = (one for one in get_sentence_boundaries(language, window) if one["text"].strip())
        for before, after in pairwise(found):
            start = after["end_index"] - len(after["text"].lstrip())
            yield offset + before["start_index"] + len(before["text"].rstrip()), offset + start
        offset += start if start and len(window) == WINDOW else WINDOW


def _runs_of(characters: set[str]) -> regex.Pattern:
    """A sign takes its number with it, and a letter its word, where spaces show what that is."""
    unseen = f"[{''.join(regex.escape(sign) for sign in sorted(characters))}]"
    letter = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
    word = rf"(?<!{letter})[{letter}--{unseen}]*+[{letter}&&{unseen}]{letter}*+"
    sign = rf"(?:(?<!\d[.,:/-]?){_NUMERAL})?{unseen}(?:{_NUMERAL})?"
    return regex.compile(f"((?:{word}|{sign})++)", regex.V1)
