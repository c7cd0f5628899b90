// A net exported by tictactoe-policy (export format 1). It needs nothing else.
//
//   import { move } from "./policy.mjs";
//   move("XO..X....");  // the cell to play, counted from 1, row by row
//
// A board is a string of X, O and dots, or an array with +1 for the side to move, -1 for its
// opponent and 0 for empty. In a string the side with fewer marks moves, else `toMove`.

/** One score per cell. Higher is better, and occupied cells get -Infinity. */
export function scores(board, toMove = "X") {
  const cells = fromMoversSide(board, toMove);
  const planes = cells.map((cell) => (NET.encoding === "signed" ? [cell] : [+(cell > 0), +(cell < 0)]));
  return Array.from(forward(planes), (score, cell) => (cells[cell] ? -Infinity : score));
}

/** The best cell, counted from 1, or null if the game is over. */
export function move(board, toMove = "X") {
  if (isOver(board)) return null;
  const all = scores(board, toMove);
  return all.indexOf(Math.max(...all)) + 1;
}

/** Whether a side has a line or the board is full. */
export function isOver(board) {
  const cells = fromMoversSide(board, "X");
  const sums = GAME.lines.map((line) => line.reduce((sum, cell) => sum + cells[cell], 0));
  return !cells.includes(0) || sums.some((sum) => Math.abs(sum) === GAME.k);
}

function fromMoversSide(board, toMove) {
  let cells = Array.from(board);
  if (typeof board === "string") {
    cells = cells.map((mark) => ({ X: 1, O: -1, ".": 0 })[mark.toUpperCase()]);
    const lead = cells.reduce((sum, cell) => sum + cell, 0);
    if (lead > 0 || (lead === 0 && toMove.toUpperCase() === "O")) cells = cells.map((cell) => 0 - cell);
  }
  if (cells.length !== GAME.rows * GAME.columns || !cells.every((cell) => [1, -1, 0].includes(cell))) {
    throw new RangeError(`A board has ${GAME.rows * GAME.columns} cells: X, O and dots, or 1, -1 and 0.`);
  }
  return cells;
}

function dense(name, input) {
  const weight = WEIGHTS[`${name}.weight`];
  const bias = WEIGHTS[`${name}.bias`];
  const output = [];
  for (let start = 0; start < weight.length; start += input.length) {
    let sum = bias ? bias[output.length] : 0;
    for (let i = 0; i < input.length; i++) sum += weight[start + i] * input[i];
    output.push(sum);
  }
  return output;
}

const relu = (values) => values.map((value) => Math.max(value, 0));
