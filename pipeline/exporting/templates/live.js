function forward(_, marks) {
  const graph = liveGraph(marks);
  let cells = marks.map((mark, cell) => (mark ? zeros() : dense("embed", graph.cellFeatures[cell])));
  for (let index = 0; index < NET.depth; index++) {
    const update = updates(`rounds.${index}`, cells, graph, maxPool);
    cells = cells.map((own, cell) => (marks[cell] ? own : add(own, relu(update[cell]))));
  }
  return cells.map((cell) => dense("head", cell)[0]);
}
