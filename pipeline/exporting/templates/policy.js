// A net exported by tictactoe-policy (export format 1). It needs nothing else.
//
//   import { move } from "./policy.mjs";
//   move("XO..X....");  // the cell to play, counted from 1, row by row; under gravity, the column
//
// A board is a string of X, O and dots, or an array with +1 for the side to move, -1 for its
// opponent and 0 for empty. In a string the side with fewer marks moves, else `toMove`.

/** One score per cell. Higher is better, and cells that cannot be played get -Infinity. */
export function scores(board, toMove = "X") {
  const cells = fromMoversSide(board, toMove);
  const playable = playableCells(cells);
  return Array.from(forward(cells.map(encoded), cells), (score, cell) => (playable.includes(cell) ? score : -Infinity));
}

/** The best cell, or under gravity the best column, counted from 1; or null if the game is over. */
export function move(board, toMove = "X") {
  if (isOver(board)) return null;
  const all = scores(board, toMove);
  const best = all.indexOf(Math.max(...all));
  return GAME.stacks.findIndex((stack) => stack.includes(best)) + 1;
}

/** A board's string after `mark` makes that move, or null if the move cannot be made. */
export function play(board, move, mark) {
  const cell = GAME.stacks[move - 1]?.find((each) => board[each] === ".");
  return cell === undefined || isOver(board) ? null : board.slice(0, cell) + mark + board.slice(cell + 1);
}

/** "X" or "O" if that side has won on a board's string, else null. */
export function winner(board) {
  const [line] = heldLines(board);
  return line ? ((board[line[0]].toUpperCase() === "X") === GAME.lineResult > 0 ? "X" : "O") : null;
}

/** Whether a side has a line or the board is full. */
export const isOver = (board) => !fromMoversSide(board, "X").includes(0) || heldLines(board).length > 0;

/** The lines that a side holds and that count for it. */
export function heldLines(board) {
  const cells = fromMoversSide(board, "X");
  const isHeld = (line) => cells[line[0]] && line.every((cell) => cells[cell] === cells[line[0]]);
  return GAME.lines.filter((line, index) => isHeld(line) && GAME.owners[index] * markOfX(cells) !== -cells[line[0]]);
}

// Where a line has an owner, 1 for X or -1 for O, X has begun.
const markOfX = (cells) => 1 + 2 * cells.reduce((sum, cell) => sum + cell, 0);

// A move's stack lists the cells that it fills in turn.
const playableCells = (cells) => GAME.stacks.map((stack) => stack.find((cell) => !cells[cell]));

function fromMoversSide(board, toMove) {
  let cells = Array.from(board);
  if (typeof board === "string") {
    cells = cells.map((mark) => ({ X: 1, O: -1, ".": 0 })[mark.toUpperCase()]);
    const surplus = cells.reduce((sum, cell) => sum + cell, 0);
    if (GAME.owners.some(Boolean) && (surplus < 0 || (surplus === 0 && toMove.toUpperCase() === "O"))) throw new RangeError("X begins this game.");
    if (surplus > 0 || (surplus === 0 && toMove.toUpperCase() === "O")) cells = cells.map((cell) => 0 - cell);
  }
  if (cells.length !== GAME.rows * GAME.columns || !cells.every((cell) => [1, -1, 0].includes(cell))) {
    throw new RangeError(`A board has ${GAME.rows * GAME.columns} cells: X, O and dots, or 1, -1 and 0.`);
  }
  if (GAME.stacks.some((stack) => stack.some((cell, level) => level && cells[cell] && !cells[stack[level - 1]]))) {
    throw new RangeError("A stone floats above an empty cell. Give the rows from the top down.");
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

const encoded = (cell) => (NET.encoding === "signed" ? [cell] : [+(cell > 0), +(cell < 0)]);
const relu = (values) => values.map((value) => Math.max(value, 0));
const add = (a, b) => a.map((value, i) => value + b[i]);
