function forward(_, board) {
  const [marks, allLines] = sided(board);
  const scaled = (values) => values.map((value) => value * NET.scale);
  const lines = [], kinds = [];
  for (const line of allLines) {
    const [mine, theirs] = [-1, 1].map((blocker) => +!line.some((cell) => marks[cell] === blocker));
    const empty = line.filter((cell) => !marks[cell]);
    const kind = (mine + 2 * theirs - 1) * NET.mostMissing + Math.min(empty.length, NET.mostMissing) - 1;
    if (mine || theirs) lines.push(empty), kinds.push(zeros(3 * NET.mostMissing).map((_, i) => +(i === kind)));
  }
  const features = kinds.map((kind) => dense("facts", kind));
  let cells = scatter(lines, kinds, board.map(() => zeros(3 * NET.mostMissing))).map((sum) => dense("embed", scaled(sum)));
  for (let index = 0; index < NET.depth; index++) {
    const layer = (name, input) => dense(`rounds.${index}.${name}`, input);
    const states = cells.map(rmsNorm);
    const sent = states.map((state, cell) => (board[cell] ? null : layer("line", state)));
    const messages = lines.map((line, i) => relu(add(scaled(sumOver(line, sent)), features[i])));
    const received = scatter(lines, messages, board.map(() => zeros()));
    const fromBoard = layer("from_board", maxPool(messages));
    const update = (cell) => add(add(layer("from_cell", states[cell]), layer("from_lines", scaled(received[cell]))), fromBoard);
    cells = cells.map((own, cell) => (board[cell] ? own : add(own, layer("out", relu(update(cell))))));
  }
  return cells.map((cell) => dense("head", rmsNorm(cell))[0]);
}
