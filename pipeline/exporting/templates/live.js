function forward(_, marks) {
  const nothing = Array(NET.width).fill(0);
  const { heard, told, lacksAround } = liveLines(marks);
  let cells = marks.map((mark, cell) => (mark ? nothing : dense("embed", lacksAround(cell))));
  for (let index = 0; index < NET.depth; index++) {
    const round = `rounds.${index}`;
    const lines = told(round, cells);
    const fromBoard = dense(`${round}.from_board`, lines.reduce(larger, nothing));
    const messages = lines.map((line) => dense(`${round}.from_lines`, line));
    const update = (own, cell) => heard(cell, messages, add(dense(`${round}.from_cell`, own), fromBoard));
    cells = cells.map((own, cell) => (marks[cell] ? own : add(own, relu(update(own, cell)))));
  }
  return cells.map((cell) => dense("head", cell)[0]);
}
