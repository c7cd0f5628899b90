"""`GravityLayer`s without gradients, compiled. A position passes through all the layers while it is
in the processor's cache, and the sums over lines go by index and not by a dense product.

A row of channels is one LLVM vector, which stays in registers; numba's loops do not manage that.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model
from torch import Tensor

from pipeline.game.rules import Game
from pipeline.nets.line_layers import EPSILON
from pipeline.search.kernels import Array, kernel

_MAPS = ("line", "from_column", "from_cell", "from_lines", "from_board", "out")


def compile_layers(layers: Sequence[Any], game: Game) -> Callable[[Tensor, Tensor], Tensor]:
    """From the cells' states and the lines' features, each (rows, n, width), to new states."""
    maps = np.array(
        [[getattr(each, name).weight.numpy(force=True).T for name in _MAPS] for each in layers]
    )
    maps[:, _MAPS.index("from_lines")] *= layers[0].message_scale
    maps[:, _MAPS.index("from_board")] /= len(game.lines)
    biases = np.array([each.from_board.bias.numpy(force=True) for each in layers])
    width = (0,) * biases.shape[1]  # a tuple's length is known when it compiles

    def forward(cells: Tensor, features: Tensor) -> Tensor:
        states, added = (each.transpose(0, 1).contiguous() for each in (cells, features))
        _run(states.numpy(), added.numpy(), maps, biases, game.lines, game.columns, width)
        return states.transpose(0, 1)

    return forward


class _Row(numba.types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Row({dtype}, {width})")


@register_model(_Row)
class _RowModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, row: _Row) -> None:
        element = manager.lookup(row.dtype).get_value_type()
        super().__init__(manager, row, ir.VectorType(element, row.width))


def _address(context: Any, builder: Any, array: Any, row: _Row, arguments: Any) -> Any:
    data = context.make_array(array)(context, builder, arguments[0]).data
    start = builder.gep(data, [builder.mul(arguments[1], cgutils.intp_t(row.width))])
    return builder.bitcast(start, context.get_value_type(row).as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def _load(typing_context: Any, array: Any, index: Any, width: Any) -> Any:
    row = _Row(array.dtype, width.count)
    return row(array, numba.intp, width), lambda context, builder, _, arguments: builder.load(
        _address(context, builder, array, row, arguments), align=4
    )


@intrinsic  # type: ignore[untyped-decorator]
def _store(typing_context: Any, array: Any, index: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, row, arguments), align=4)

    return numba.void(array, numba.intp, row), generate


@intrinsic  # type: ignore[untyped-decorator]
def _add(typing_context: Any, total: Any, factor: Any, row: Any) -> Any:
    """`total + factor * row`, for a number `factor`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = ir.Constant(ir.VectorType(cgutils.int32_t, row.width), None)
        first = builder.insert_element(arguments[0], arguments[1], cgutils.int32_t(0))
        product = builder.fmul(
            builder.shuffle_vector(first, first, lanes), arguments[2], flags=["contract"]
        )
        return builder.fadd(arguments[0], product, flags=["contract"])

    return row(row, row.dtype, row), generate


@intrinsic  # type: ignore[untyped-decorator]
def _relu(typing_context: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero = ir.Constant(arguments[0].type, None)
        return builder.select(builder.fcmp_ordered("<", arguments[0], zero), zero, arguments[0])

    return row(row), generate


@kernel
def _add_product(totals: Array, rows: Array, weights: Array, width: Any) -> None:
    """`totals += rows @ weights`, for three rows at a time."""
    for top in range(0, len(rows), 3):
        a, b = _load(totals, top, width), _load(totals, top + 1, width)
        c = _load(totals, top + 2, width)
        for i in range(len(width)):
            row = _load(weights, i, width)
            a, b = _add(a, rows[top, i], row), _add(b, rows[top + 1, i], row)
            c = _add(c, rows[top + 2, i], row)
        _store(totals, top, a)
        _store(totals, top + 1, b)
        _store(totals, top + 2, c)


@kernel
def _run(
    states: Array,
    features: Array,
    maps: Array,
    biases: Array,
    lines: Array,
    columns: int,
    width: Any,
) -> None:
    cells, half = states.shape[1], len(width) // 2
    scratch = np.zeros((8, -(-cells // 3) * 3, len(width)), states.dtype)
    state, normed, sent, column = scratch[0], scratch[1], scratch[2], scratch[3]
    update, received, pooled, board = scratch[4], scratch[5], scratch[6, :3], scratch[7, :3]
    zero = _load(scratch, 0, width)
    for position in range(len(states)):
        for cell in range(cells):
            _store(state, cell, _load(states[position], cell, width))
        for layer in range(len(maps)):
            for cell in range(cells):
                scale = 1 / np.sqrt(np.dot(state[cell], state[cell]) / len(width) + EPSILON)
                _store(normed, cell, _add(zero, scale, _load(state, cell, width)))
                for each in (sent, column, update, received):
                    _store(each, cell, zero)
            _add_product(sent, normed, maps[layer, 0], width)
            _add_product(column, normed, maps[layer, 1], width)
            for cell in range(columns, cells):  # half of the channels go down, and the others up
                for i in range(half):
                    update[cell, i] = column[cell - columns, i]
                for i in range(half, len(width)):
                    update[cell - columns, i] = column[cell, i]
            _add_product(update, normed, maps[layer, 2], width)
            total = zero
            for index in range(len(lines)):
                line = _load(features, position * len(lines) + index, width)
                for k in range(lines.shape[1]):
                    line = _add(line, 1, _load(sent, lines[index, k], width))
                line = _relu(line)
                total = _add(total, 1, line)
                for k in range(lines.shape[1]):
                    cell = lines[index, k]
                    _store(received, cell, _add(_load(received, cell, width), 1, line))
            _add_product(update, received, maps[layer, 3], width)
            _store(pooled, 0, total)
            _store(board, 0, _load(biases, layer, width))
            _add_product(board, pooled, maps[layer, 4], width)
            for cell in range(cells):
                summed = _add(_load(update, cell, width), 1, _load(board, 0, width))
                _store(update, cell, _relu(summed))
            _add_product(state, update, maps[layer, 5], width)
        for cell in range(cells):
            _store(states[position], cell, _load(state, cell, width))
