"""The text of `ttt analyze` and `ttt score`."""

from collections.abc import Sequence
from typing import Any

from pipeline.evaluation.analysis import Analysis
from pipeline.game.drawing import text_rows
from pipeline.game.notation import column_numbers, next_cell
from pipeline.game.rules import Game
from pipeline.reporting.glossary import MISTAKES
from pipeline.reporting.text import format_metric, table


def analysis_text(game: Game, analysis: Analysis) -> str:
    """The board with W, D or L and the distance of each move, and the verdict beside it."""
    grid = _grid(game, analysis, [f"{'LDW'[m.value + 1]}{m.distance}" for m in analysis.moves])
    if analysis.value is None:
        ending = "a draw" if analysis.result == "draw" else f"{analysis.result} has won"
        return "\n".join([f"{analysis.board}  finished; {ending}", *grid])
    if analysis.probabilities:
        percents = [f"{analysis.probabilities[move.cell - 1]:.0%}" for move in analysis.moves]
        grid = [f"{a}   |{b}" for a, b in zip(grid, _grid(game, analysis, percents), strict=True)]
    outlook = ("loses", "draws", "wins")[analysis.value + 1]
    lines = [f"{analysis.board}  {analysis.to_move} to move, and {outlook} with best play", *grid]
    lines += [f"{n}: {' '.join(map(str, getattr(analysis, n)))}" for n in ("optimal", "fastest")]
    if analysis.move:
        remark = f"a mistake: {MISTAKES[analysis.mistake][0]}" if analysis.mistake else "optimal"
        lines.append(f"player: {analysis.move}, {remark}")
    return "\n".join(lines)


def _grid(game: Game, analysis: Analysis, texts: Sequence[str]) -> list[str]:
    """The board's rows, with one of `texts` in each legal move's cell."""
    cells = [*analysis.board, *column_numbers(game)]
    for move, text in zip(analysis.moves, texts, strict=True):
        cells[next_cell(game, analysis.board, move.cell)] = text
    return [f" {row}" for row in text_rows(game, cells)]


def score_text(score: dict[str, Any]) -> str:
    kinds = ("optimal", "mistakes", "illegal", "unreadable")
    columns = [
        ("fraction optimal", score["figures"], "optimal"),
        ("on decisive", score["figures"], "optimal_decisive"),
        ("wins in one passed up", score["figures"], "missed_wins"),
        *((name, metrics, "optimal") for name, metrics in score["baselines"].items()),
    ]

    def at(metrics: dict[str, Any] | None, length: int | None) -> dict[str, Any] | None:
        rows = (metrics or {}).get("by_length", [])
        return metrics if length is None else next((r for r in rows if r["length"] == length), None)

    rows = [
        [
            str(row.get("length", "all")),
            *(f"{row[kind]:,}" for kind in kinds),
            *(format_metric(at(metrics, row.get("length")), name) for _, metrics, name in columns),
        ]
        for row in (*score["by_length"], score)
    ]
    unread = f", {score['bad_rows']:,} not read" if score["bad_rows"] else ""
    lines = [
        f"{score['rows']:,} rows graded{unread}",
        table(["length", *kinds, *(title for title, _, _ in columns)], rows),
        "Fractions are of the legal answers; the baselines play the same boards.",
    ]
    if found := [f"{MISTAKES[kind][0]} {n:,}" for kind, n in score["mistake_kinds"].items() if n]:
        lines.append(f"Mistakes by kind: {', '.join(found)}.")
    for each in score["examples"]:
        what = f"a mistake: {MISTAKES[each['mistake']][0]}" if "mistake" in each else each["kind"]
        lines.append(f"line {each['line']}: {each['move']!r} on {each['board']} is {what}")
    return "\n".join(lines)
