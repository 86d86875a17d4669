"""Patterns for what stands in a document and is not language: list marks, tags and addresses.

No pattern is tried again within a run that it has just failed on, so a long line takes no longer
than its parts.
"""

import regex

from aiayn.data.facts import UNSPACED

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
