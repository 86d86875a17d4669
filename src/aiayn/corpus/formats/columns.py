"""Which of a table's columns, or of an entry's keys, hold the source and the target."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from aiayn.base.errors import UserError
from aiayn.corpus.encodings import Charset, setting
from aiayn.corpus.languages import Tag, direction, is_known, split_tag, tag_of, words_of
from aiayn.corpus.lines import Pair, normalize
from aiayn.corpus.settings import CorpusSettings, languages_of

OTHER_PAIR = "another language pair"
LONGEST_NAME = 80  # characters of a header's cell
_SOURCE = "source|src|input|original"
_TARGET = "target|tgt|trg|output|translation|translated|reference"
_ROLES = [re.compile(rf"({role})[ _-]?(text|sentence)?") for role in (_SOURCE, _TARGET)]
_DIRECTION = [re.compile(rf"({role})[ _-]?lang(uage)?([ _-]?code)?") for role in (_SOURCE, _TARGET)]
_FILLER = re.compile(f"(text|sentence|phrase|segment|{_SOURCE}|{_TARGET})s?")
_ALSO_WORDS = ("id", "no")  # Indonesian and Norwegian, but more often the rows' numbers
_MOST_WORDS_BESIDE = 3  # a language, in a cell that only mentions it


class ParsedFile(NamedTuple):
    """A file's pairs, with what was decided about it."""

    format: str
    sides: tuple[str, str]  # where the source is, and the target
    pairs: Iterator[Pair]


class Columns(NamedTuple):
    source: int | None
    target: int | None
    direction: tuple[int, ...] = ()  # the two in which each row states its languages

    @property
    def whole(self) -> bool:
        return self.source is not None and self.target is not None


class _Mention(NamedTuple):
    side: int
    is_clear: bool  # by a name, or by a code in capitals
    rest: list[str]  # the cell's other words


@dataclass(frozen=True)
class Request:
    """What is wanted of a file. `dropped` counts what could not be read as a pair."""

    pair: str
    settings: CorpusSettings
    dropped: Counter[str] = field(default_factory=Counter)

    @cached_property
    def languages(self) -> tuple[str, str]:
        return languages_of(self.pair)

    @cached_property
    def tags(self) -> tuple[Tag, Tag]:
        return tag_of(self.languages[0]), tag_of(self.languages[1])

    @cached_property
    def named_in(self) -> tuple[str, ...]:
        """The pair's own languages, in which its header may be written."""
        return tuple(tag.language for tag in self.tags)

    @property
    def charset(self) -> Charset:
        return Charset(self.languages, self.settings.encoding)

    def with_settings(self, **changes: Any) -> "Request":
        return replace(self, settings=replace(self.settings, **changes))

    def tag_in(self, name: str) -> Tag | None:
        """The language that a cell names and no more, as `text_en` or `Source (German)` do."""
        return _tag_in(name, self.named_in)

    def find_columns(
        self,
        names: Sequence[str],
        where: object,
        loosely: bool = True,
        uses: Mapping[str, float] = {},
    ) -> Columns:
        """Their places in `names`: as the user named them, by language, or else by role.

        `loosely` lets a mere mention of a language count. Of several candidates, the one with
        the most `uses` is taken.
        """
        plain = [normalize(name).casefold() if len(name) <= LONGEST_NAME else "" for name in names]

        def places(test: Callable[[str], object]) -> list[int]:
            return [place for place, name in enumerate(plain) if name and test(name)]

        def chosen(candidates: Iterable[list[int]]) -> Columns:
            sources, targets = candidates
            if not sources:
                return Columns(None, min(targets, default=None))
            if not targets or sources == targets:
                return Columns(min(sources), None)
            return Columns(_only(sources, names, where, uses), _only(targets, names, where, uses))

        by_role = [places(role.fullmatch) for role in _ROLES]
        if wanted := self.settings.columns:
            found = chosen(places(normalize(str(name)).casefold().__eq__) for name in wanted)
        else:
            found = chosen(self._named(side, plain) for side in (0, 1))
        if not (wanted or found.whole):
            roles = chosen(by_role)
            found = roles if roles.whole or found == Columns(None, None) else found
        if loosely and not (wanted or found.whole):
            mentioned = chosen(self._mentioning(names))
            found = mentioned if mentioned.whole else found
        stated = [places(key.fullmatch) for key in _DIRECTION]
        has_roles = found.source in by_role[0] and found.target in by_role[1]
        if has_roles and all(stated) and any(map(is_known, self.languages)):
            return found._replace(direction=(stated[0][0], stated[1][0]))
        return found

    def turned(self, pair: Pair, stated: Sequence[str]) -> Pair | None:
        """A row that states its languages, in the direction that is wanted, or else None.

        A value that is no language, such as `auto`, states nothing.
        """
        tags = [split_tag(words_of(name[:LONGEST_NAME]), self.named_in)[0] for name in stated]
        if step := direction(tags, self.tags, lambda tag, wanted: not tag or tag.fits(wanted)):
            return pair if step == 1 else (pair[1], pair[0])
        self.dropped[OTHER_PAIR] += 1
        return None

    def no_columns(self, where: object, names: Sequence[str]) -> UserError:
        shown = ", ".join(repr(name[:30]) for name in list(names)[:10])
        source, target = self.settings.columns or self.languages
        return UserError(
            f"{where} has {shown}, among which {source} and {target} are not both found. "
            f"Check the pair, or name the source's and the target's with {setting('columns')}."
        )

    def _named(self, side: int, names: Sequence[str]) -> list[int]:
        """The places of the cells that name this side's language most closely."""
        ranks = [self._rank(side, name) for name in names]
        best = min(filter(None, ranks), default=-1)
        return [place for place, rank in enumerate(ranks) if rank == best]

    def _rank(self, side: int, name: str) -> int | None:
        """From 1 for the pair's very code, to 4 for a name that may well be no language's."""
        code = self.languages[side].casefold()
        wanted = self.tags[side]
        tag = self.tag_in(name)
        if name.replace("-", "_") == code:
            rank = 1
        elif tag and tag.fits(wanted) and not tag.fits(self.tags[1 - side]):
            rank = 2 if tag == wanted and (tag.script or tag.region) else 3
        elif not tag and _without_filler(name) == [code]:  # a made-up code
            rank = 3
        else:
            return None
        return 4 if name.rstrip(".") in _ALSO_WORDS else rank

    def _mentioning(self, names: Sequence[str]) -> list[list[int]]:
        """For each side, the places of the cells that mention its language and not the other's.

        A sentence and its translation mention the same one, where a header's cells differ. But
        `de` and `es` are also words, so such a code counts only beside the same other words.
        """
        found = {p: one for p, name in enumerate(names) if (one := self._mention(name))}
        places: list[list[int]] = [[], []]
        for place, one in found.items():
            partners = (other for other in found.values() if other.side != one.side)
            if one.is_clear or any(other.rest == one.rest for other in partners):
                places[one.side].append(place)
        return places

    def _mention(self, name: str) -> _Mention | None:
        words = words_of(name[:LONGEST_NAME])
        if len(words) > 1 + _MOST_WORDS_BESIDE or name.rstrip().endswith((".", "?", "!")):
            return None
        found = []
        start = 0
        while start < len(words):
            tag, after = split_tag(words[start:], self.named_in)
            in_capitals = words[start].upper() in name and not name.isupper()
            is_clear = len(words[start]) > 3 or in_capitals
            sides = (side for side in (0, 1) if tag and tag.fits(self.tags[side]))
            found += [_Mention(side, is_clear, words[:start] + after) for side in sides]
            start = max(start + 1, len(words) - len(after))
        return found[0] if len({one.side for one in found}) == 1 else None


@lru_cache(maxsize=4096)
def _tag_in(name: str, named_in: tuple[str, ...]) -> Tag | None:
    tag, rest = split_tag(_without_filler(name[:LONGEST_NAME]), named_in)
    remark = words_of(name.partition("(")[2]) if name.endswith(")") else []
    return tag if set(rest) <= set(remark) else None


def _without_filler(name: str) -> list[str]:
    return [word for word in words_of(name) if not _FILLER.fullmatch(word)]


def _only(places: list[int], names: Sequence[str], where: object, uses: Mapping[str, float]) -> int:
    most = max(uses.get(names[place], 0) for place in places)
    first, *others = (place for place in places if uses.get(names[place], 0) == most)
    if others:
        both = " and ".join(repr(names[place]) for place in (first, *others))
        raise UserError(f"{where} has {both}. Choose with {setting('columns')}.")
    return first
