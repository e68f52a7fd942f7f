"""Tables for the docs that also line up in a terminal."""

from collections.abc import Sequence


def table(head: Sequence[str], body: Sequence[Sequence[str]]) -> str:
    widths = [max(len(cell) for cell in column) for column in zip(head, *body, strict=True)]
    widths[-1] = len(head[-1])
    rows = [head, ["-" * width for width in widths], *body]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
