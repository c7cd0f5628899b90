"""Read and write the data files: Parquet tables, with a JSON header in the schema's metadata."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from pipeline.errors import InputError, require
from pipeline.game.boards import Boards
from pipeline.game.identity import as_argument, game_text, stored_game, told_apart
from pipeline.game.notation import letters
from pipeline.game.rules import Game
from pipeline.runtime.files import atomic, require_version

VERSION = 2

_KEY = b"tictactoe-policy"
_STAGES = {"positions": "enumerate", "labels": "label", "split": "split"}


def write_table(path: Path, kind: str, game: Game, columns: dict[str, Any], **extra: Any) -> None:
    header = {"kind": kind, "format_version": VERSION, "game": game_text(game), **extra}
    table = pa.table(columns).replace_schema_metadata({_KEY: json.dumps(header, sort_keys=True)})
    with atomic(path) as scratch:
        pq.write_table(table, scratch, compression="zstd", write_page_checksum=True)


def board_column(boards: Boards) -> Any:
    """An Arrow column of strings such as `XO..X....`, built without a Python loop."""
    kind, codes = pa.binary(boards.shape[1]), pa.py_buffer(letters(boards))
    return pa.FixedSizeBinaryArray.from_buffers(kind, len(boards), [None, codes]).cast(pa.string())


def per_cell_column(values: NDArray[Any]) -> Any:
    return pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), values.shape[1])


@dataclass(frozen=True)
class StoredTable:
    """A data file whose kind, version and game have been checked."""

    path: Path
    remedy: str  # the end of every error message
    game: Game
    header: dict[str, Any]
    names: list[str]  # of its columns

    def require(self, condition: bool, problem: str) -> None:
        require(condition, f"{self.path} {problem}. {self.remedy}")

    def column(self, name: str, dtype: type, per_cell: bool = False) -> NDArray[Any]:
        """Read a column as (rows,) or (rows, cells), in batches to keep the peak memory low."""
        try:
            with pq.ParquetFile(self.path, page_checksum_verification=True) as stored:
                batches = stored.iter_batches(columns=[name], use_threads=False)
                parts = [self._values(batch.column(0), dtype, per_cell) for batch in batches]
            return np.concatenate(parts)
        except (pa.ArrowException, OSError, ValueError, IndexError, AttributeError, TypeError):
            problem = f"has a damaged or missing column {name!r}"
            raise InputError(f"{self.path} {problem}. {self.remedy}") from None

    def _values(self, column: Any, dtype: type, per_cell: bool) -> NDArray[Any]:
        flat = column.flatten() if per_cell else column
        if flat.null_count:
            raise ValueError("a value is missing")
        values: NDArray[Any] = np.asarray(flat.to_numpy(zero_copy_only=False), dtype=dtype)
        return values.reshape(len(column), self.game.cells) if per_cell else values


def open_table(path: Path, kind: str, game: Game | None = None) -> StoredTable:
    """Without a `game`, the file's own."""
    remedy = f"Run `ttt {_STAGES[kind]}` to make it."
    require(path.is_file(), f"{path} is missing. {remedy}")
    try:
        schema = pq.read_schema(path)
        header = json.loads((schema.metadata or {}).get(_KEY, b"{}"))
    except (pa.ArrowException, OSError, ValueError, RecursionError):
        raise InputError(f"{path} is truncated or is not a Parquet file. {remedy}") from None
    require(
        isinstance(header, dict) and header.get("kind") == kind,
        f"{path} is not a {kind} file of this pipeline. {remedy}",
    )
    require_version(path, header.get("format_version"), VERSION)
    own = stored_game(str(header.get("game")))
    if game and game != own:
        raise InputError(
            f"{path} is for {told_apart(own, game)}, not {game}. Pass "
            f"game={path if own.family == 'own' else own}, or start again with "
            f"`ttt enumerate game={as_argument(game)}`."
        )
    return StoredTable(path, remedy, game or own, header, schema.names)
