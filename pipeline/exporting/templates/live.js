const add = (a, b) => a.map((value, i) => value + b[i]);
const larger = (a, b) => a.map((value, i) => Math.max(value, b[i]));

// For each side that can still complete the line: whether it lacks one stone, two, three or more.
function lacking(line, marks) {
  const held = [1, -1].map((side) => line.filter((cell) => marks[cell] === side).length);
  const missing = held.map((count, side) => (held[1 - side] ? 0 : Math.min(GAME.k - count, 4)));
  return [1, 2, 3, 4].flatMap((count) => missing.map((each) => +(each === count)));
}

function forward(_, marks) {
  const nothing = Array(NET.width).fill(0);
  const live = GAME.lines.map((line) => ({ line, lacks: lacking(line, marks) })).filter(({ lacks }) => lacks.includes(1));
  const heard = (cell, messages, start) => messages.filter((_, i) => live[i].line.includes(cell)).reduce(add, start);
  const allLacks = live.map(({ lacks }) => lacks);
  const facts = allLacks.map((lacks) => dense("facts", lacks));
  let cells = marks.map((mark, cell) => (mark ? nothing : dense("embed", heard(cell, allLacks, Array(8).fill(0)))));
  for (let index = 0; index < NET.depth; index++) {
    const round = `rounds.${index}`;
    const lines = live.map(({ line }, i) => relu(add(facts[i], dense(`${round}.line`, line.map((cell) => cells[cell]).reduce(add)))));
    const fromBoard = dense(`${round}.from_board`, lines.reduce(larger, nothing));
    const messages = lines.map((line) => dense(`${round}.from_lines`, line));
    const update = (own, cell) => heard(cell, messages, add(dense(`${round}.from_cell`, own), fromBoard));
    cells = cells.map((own, cell) => (marks[cell] ? own : add(own, relu(update(own, cell)))));
  }
  return cells.map((cell) => dense("head", cell)[0]);
}
