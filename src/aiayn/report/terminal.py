"""A report's Markdown tables and paragraphs as plain text, within a terminal's width."""

from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from rich.cells import cell_len

from aiayn.report.fitting import TERMINAL_WIDTH, fitted_widths, wrap, wrapped_row

GAP = "  "


def plain_text(markdown: str) -> str:
    blocks = []
    for block in SyntaxTreeNode(MarkdownIt().enable("table").parse(markdown)).children:
        if block.type == "table":
            header, *rows = (row.children for part in block.children for row in part.children)
            numeric = [cell.attrs.get("style") == "text-align:right" for cell in header]
            cells = [[_text(cell) for cell in row] for row in rows]
            blocks.append(plain_table([_text(cell) for cell in header], cells, numeric))
        else:
            blocks.append(plain_paragraph(_text(block)))
    return "\n\n".join(blocks) + "\n"


def plain_paragraph(text: str) -> str:
    return "\n".join(wrap(text, TERMINAL_WIDTH, cell_len))


def plain_table(
    titles: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[bool]
) -> str:
    room = TERMINAL_WIDTH - len(GAP) * (len(titles) - 1)
    widths = fitted_widths(titles, rows, numeric, room, cell_len)
    lines = [*wrapped_row(titles, widths, cell_len), ["-" * width for width in widths]]
    lines += [line for row in rows for line in wrapped_row(row, widths, cell_len)]
    return "\n".join(GAP.join(map(_padded, line, widths, numeric)).rstrip() for line in lines)


def _padded(cell: str, width: int, numeric: bool) -> str:
    padding = " " * (width - cell_len(cell))
    return padding + cell if numeric else cell + padding


def _text(node: SyntaxTreeNode) -> str:
    return "".join(part.content for part in node.walk() if part.type == "text")
