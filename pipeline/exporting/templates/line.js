function forward(_, board) {
  const [marks, lines] = sided(board);
  const graph = { lines, features: lines.map(() => zeros()) };
  let cells = marks.map((mark) => dense("embed", encoded(mark)));
  for (let index = 0; index < NET.depth; index++) {
    const update = updates(`rounds.${NET.shared ? 0 : index}`, cells, graph, maxPool);
    cells = cells.map((own, cell) => add(own, relu(update[cell])));
  }
  return cells.slice(0, board.length).map((cell) => dense("head", cell)[0]);
}
