function forward(_, marks) {
  const nothing = Array(NET.width).fill(0);
  const { heard, told, lacksAround } = liveLines(marks);
  const room = (cell) => NET.adjacency[cell].reduce((sum, weight, other) => sum + (marks[other] ? 0 : weight), 0);
  const start = (cell) =>
    add(dense("embed", [...lacksAround(cell), ...NET.places[cell]]), (WEIGHTS.room ?? nothing).map((weight) => weight * room(cell)));
  let cells = marks.map((mark, cell) => (mark ? nothing : start(cell)));
  for (let index = 0; index < NET.depth; index++) {
    const round = `rounds.${index}`;
    const lines = told(round, cells);
    const fromBoard = dense(`${round}.from_board`, lines.reduce(add, nothing).map((total) => total * NET.pooled));
    const messages = lines.map((line) => dense(`${round}.from_lines`, line));
    const update = (own, cell) => heard(cell, messages, add(dense(`${round}.from_cell`, own), fromBoard));
    cells = cells.map((own, cell) => (marks[cell] ? own : add(own, dense(`${round}.out`, relu(update(own, cell))))));
  }
  return cells.map((cell) => dense("head", cell)[0]);
}
