function forward(_, board) {
  const [marks, lines] = sided(board);
  const graph = liveGraph(marks, lines);
  let cells = marks.map((mark, cell) => (mark ? zeros() : dense("embed", graph.cellFeatures[cell])));
  for (let index = 0; index < NET.depth; index++) {
    const update = updates(`rounds.${index}`, cells, graph, maxPool);
    cells = cells.map((own, cell) => (marks[cell] ? own : add(own, relu(update[cell]))));
  }
  return cells.slice(0, board.length).map((cell) => dense("head", cell)[0]);
}
