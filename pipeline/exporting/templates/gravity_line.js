function lineFeatures(line, index, marks) {
  const missing = line.some((cell) => marks[cell]) ? missingStones(line, marks, 3) : zeros(6);
  return dense("facts.line", [...missing, ...NET.directions[index]]);
}

function forward(planes, marks) {
  const [playable, turn, half] = [playableCells(marks), 1 + 2 * sum(marks), NET.width >> 1];
  const graph = { lines: GAME.lines, features: GAME.lines.map((line, index) => lineFeatures(line, index, marks)) };
  const meanPool = (states) => states.reduce(add).map((total) => total / states.length);
  let cells = NET.places.map((place, cell) =>
    add(dense("embed", planes[cell]), dense("facts.cell", [+playable.includes(cell), turn, turn * place[0], ...place])),
  );
  for (let index = 0; index < NET.depth; index++) {
    const layer = `rounds.${NET.shared ? 0 : index}`;
    const state = cells.map(rmsNorm);
    const update = updates(layer, state, graph, meanPool, NET.message_scale ?? 1);
    const vertical = state.map((cell) => dense(`${layer}.from_column`, cell));
    cells = cells.map((own, cell) => {
      const fromColumn = own.map((_, i) => vertical[cell + (i < half ? -GAME.columns : GAME.columns)]?.[i] ?? 0);
      return add(own, dense(`${layer}.out`, relu(add(update[cell], fromColumn))));
    });
  }
  return cells.map((cell) => dense("head", rmsNorm(cell))[0]);
}
