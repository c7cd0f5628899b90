function forward(_, marks) {
  const graph = liveGraph(marks);
  const sumPool = (states) => states.reduce(add, zeros()).map((total) => total * NET.pooled);
  let cells = marks.map((mark, cell) => {
    if (mark) return zeros();
    const emptyNeighbours = NET.adjacency[cell].reduce((sum, weight, other) => sum + (marks[other] ? 0 : weight), 0);
    const embedded = dense("embed", [...graph.cellFeatures[cell], ...NET.places[cell]]);
    return add(embedded, (WEIGHTS.room ?? zeros()).map((weight) => weight * emptyNeighbours));
  });
  for (let index = 0; index < NET.depth; index++) {
    const update = updates(`rounds.${index}`, cells, graph, sumPool);
    cells = cells.map((own, cell) => (marks[cell] ? own : add(own, dense(`rounds.${index}.out`, relu(update[cell])))));
  }
  return cells.map((cell) => dense("head", cell)[0]);
}
