// For each side that can still complete the line: whether it lacks one stone, two, three or more.
function lacking(line, marks) {
  const held = [1, -1].map((side) => line.filter((cell) => marks[cell] === side).length);
  const missing = held.map((count, side) => (held[1 - side] ? 0 : Math.min(GAME.k - count, 4)));
  return [1, 2, 3, 4].flatMap((count) => missing.map((each) => +(each === count)));
}

// The lines that can still be won, what they lack, and how a cell sums a message from each.
function liveLines(marks) {
  const lines = GAME.lines.filter((line) => lacking(line, marks).includes(1));
  const lacks = lines.map((line) => lacking(line, marks));
  const heard = (cell, messages, start) => messages.filter((_, i) => lines[i].includes(cell)).reduce(add, start);
  const facts = lacks.map((each) => dense("facts", each));
  const told = (round, cells) =>
    lines.map((line, i) => relu(add(facts[i], dense(`${round}.line`, line.map((cell) => cells[cell]).reduce(add)))));
  return { heard, told, lacksAround: (cell) => heard(cell, lacks, Array(8).fill(0)) };
}
