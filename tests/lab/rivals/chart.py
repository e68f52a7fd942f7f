"""The chart: for each scenario and mechanism, the node's stall, and whether the outcome was right."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median

import scenarios
from harness.processes import run_raw

from . import mechanisms
from .measures import Outcome, select

RIGHT, KERNEL, WRONG = 0x0072B2, 0x8A6D00, 0xD55E00
LEFT_MARGIN = 0.1


def draw(outcomes: Sequence[Outcome], file: Path) -> None:
    """One panel for each mechanism, with the same rows and scale."""
    names = [name for name in scenarios.SEEDED if any(one.run.name == name for one in outcomes)]
    longest = max(1, *(one.full_stall_seconds for one in outcomes))
    height = 110 + 24 * len(names)
    script = [
        f"set terminal svg size 1200,{height} font 'sans-serif,12' background 'white' noenhanced",
        "set multiplot title 'Seconds of full memory stall on the node, and the outcome'",
        "unset key; set border 1; set xtics nomirror; set style fill solid noborder",
        f"set xrange [0:{longest * 1.7}]; set yrange [{len(names) - 0.4}:-0.6]",
        "set ytics scale 0 (" + ", ".join(f"'{name}' {row}" for row, name in enumerate(names)) + ")",
        "set xtics 20; set tmargin 4; set bmargin 2",
    ]
    width = (1 - LEFT_MARGIN) / len(mechanisms.ALL)
    for column, mechanism in enumerate(mechanisms.ALL):
        left = LEFT_MARGIN + column * width
        script += [
            "$bars << END",
            *(_bar(row, select(outcomes, mechanism, name)) for row, name in enumerate(names)),
            "END",
            f"set lmargin at screen {left}; set rmargin at screen {left + width - 0.015}",
            f"set title '{mechanism}'",
            "plot $bars using (0):1:(0):2:($1-0.35):($1+0.35):3 with boxxyerror linecolor rgb variable,"
            " $bars using 2:1:4:3 with labels left offset 0.5,0 textcolor rgb variable",
            "unset ytics",
        ]
    file.write_bytes(run_raw("gnuplot", stdin="\n".join([*script, "unset multiplot", ""]).encode()))


def _bar(row: int, runs: Sequence[Outcome]) -> str:
    if not runs or any(one.void for one in runs):
        return f'{row} 0 {0x777777} "no result"'
    bar = f"{row} {median(one.full_stall_seconds for one in runs)}"
    if all(one.is_right for one in runs):
        return f"{bar} {RIGHT} right"
    return f"{bar} {KERNEL} kernel" if all(one.is_harmless for one in runs) else f"{bar} {WRONG} wrong"
