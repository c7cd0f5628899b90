"""Solve a game whose table does not fit in memory. Only `ttt solve --on-disk` starts this."""

import shutil
from functools import partial

import numpy as np

from pipeline.errors import require
from pipeline.game.rules import Game
from pipeline.runtime.files import clear_partials, locked
from pipeline.runtime.process import gigabytes
from pipeline.runtime.progress import bar, note
from pipeline.search.tables import disk_table
from pipeline.search.tables.disk_table import DamagedTableError, Layer
from pipeline.search.tables.layout import (
    Layout,
    count_positions,
    layout_kind,
    require_index_fits,
    table_bytes,
)


def solve_on_disk(game: Game, threads: int | None = None) -> None:
    """Make the layers that are missing or damaged, and then the counts."""
    require_index_fits(game)
    folder = disk_table.folder_of(game)
    with locked(folder / ".lock", f"Waiting for another solve of {game}."):
        clear_partials(folder)
        _require_room(game)
        layout = layout_kind(game)(game)
        _solve_layers(game, layout, threads)
        try:
            disk_table.load_counts(game)
        except DamagedTableError:
            disk_table.store_counts(game, list(count_positions(game, layout, threads)))


def _require_room(game: Game) -> None:
    folder, whole = disk_table.folder_of(game), table_bytes(game)
    held = sum(path.stat().st_size for path in folder.glob("*.layer"))
    needed = 0 if disk_table.is_on_disk(game) else whole - held
    free = shutil.disk_usage(folder).free
    there = f", of which {gigabytes(held)} is there" if held else ""
    size = (
        f"The table of {game} takes about {gigabytes(whole)} of disk in {folder}{there}, "
        f"and {gigabytes(free)} is free."
    )
    require(needed <= free, f"{size} Make room, or set TTT_CACHE_DIR to a folder on another disk.")
    note(size)


def _solve_layers(game: Game, layout: Layout, threads: int | None) -> None:
    sizes, children = np.diff(layout.offsets).tolist(), np.empty(0, dtype=np.int8)
    with bar(sum(sizes), f"solve {game}", "board") as progress:
        for length in range(game.cells, -1, -1):
            try:
                Layer(game, length, sizes[length]).check_all()
                progress.update(sizes[length])
            except DamagedTableError:
                disk_table.layer_path(game, length).unlink(missing_ok=True)
                solve = partial(layout.solve_layer, length, children, done=progress.update)
                disk_table.store_layer(game, length, sizes[length], partial(solve, threads=threads))
            children = Layer(game, length, sizes[length]).unchecked
