// Message passing on the bipartite graph of cells and lines.
const zeros = (count = NET.width) => Array(count).fill(0);
const sumOver = (line, states) => line.map((cell) => states[cell]).reduce(add);
const maxPool = (states) => states.reduce((a, b) => a.map((value, i) => Math.max(value, b[i])), zeros());

// Where the sides have different lines, two more cells hold an X and an O, and lie on their lines.
function sided(marks) {
  if (!GAME.owners.some(Boolean)) return [marks, GAME.lines];
  const added = { 0: [], 1: [marks.length], [-1]: [marks.length + 1] };
  return [[...marks, markOfX(marks), -markOfX(marks)], GAME.lines.map((line, i) => [...line, ...added[GAME.owners[i]]])];
}

// For each side that can still complete the line: whether it lacks one stone, two, and so on to `most` or more.
function missingStones(line, marks, most = 4) {
  const held = [1, -1].map((side) => line.filter((cell) => marks[cell] === side).length);
  const missing = held.map((count, side) => (held[1 - side] ? 0 : Math.min(line.length - count, most)));
  return zeros(most).flatMap((_, n) => missing.map((each) => +(each === n + 1)));
}

// Adds each line's message to the totals of its cells.
function scatter(lines, messages, totals) {
  lines.forEach((line, i) => line.forEach((cell) => (totals[cell] = add(totals[cell], messages[i]))));
  return totals;
}

// One layer's update of each cell, before its ReLU.
function updates(layer, cells, { lines, features }, pool, scale = 1) {
  const states = lines.map((line, i) => relu(add(dense(`${layer}.line`, sumOver(line, cells)), features[i])));
  const fromBoard = dense(`${layer}.from_board`, pool(states));
  const messages = states.map((line) => dense(`${layer}.from_lines`, line).map((value) => value * scale));
  return scatter(lines, messages, cells.map((cell) => add(dense(`${layer}.from_cell`, cell), fromBoard)));
}

// The lines that a side can still complete, with the input features of those lines and of the cells.
function liveGraph(marks, allLines = GAME.lines) {
  const lines = allLines.filter((line) => missingStones(line, marks).includes(1));
  const missing = lines.map((line) => missingStones(line, marks));
  const cellFeatures = scatter(lines, missing, marks.map(() => zeros(8)));
  return { lines, features: missing.map((each) => dense("facts", each)), cellFeatures };
}

const sum = (values) => values.reduce((total, value) => total + value, 0);

function rmsNorm(state) {
  const scale = 1 / Math.sqrt(sum(state.map((value) => value * value)) / state.length + 1e-6);
  return state.map((value) => value * scale);
}
