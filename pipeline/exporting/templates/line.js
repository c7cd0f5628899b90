function forward(planes) {
  const graph = { lines: GAME.lines, features: GAME.lines.map(() => zeros()) };
  let cells = planes.map((cell) => dense("embed", cell));
  for (let index = 0; index < NET.depth; index++) {
    const update = updates(`rounds.${NET.shared ? 0 : index}`, cells, graph, maxPool);
    cells = cells.map((own, cell) => add(own, relu(update[cell])));
  }
  return cells.map((cell) => dense("head", cell)[0]);
}
