const sum = (values) => values.reduce((total, value) => total + value, 0);

function normalised(state) {
  const scale = 1 / Math.sqrt(sum(state.map((value) => value * value)) / state.length + 1e-6);
  return state.map((value) => value * scale);
}

// For a line that one side can still complete: how many stones it lacks, up to three.
function lineFacts(line, index, marks) {
  const held = [1, -1].map((side) => line.filter((cell) => marks[cell] === side).length);
  const missing = held.map((count, side) => (count && !held[1 - side] ? Math.min(GAME.k - count, 3) : 0));
  const lacks = [1, 2, 3].flatMap((count) => missing.map((each) => +(each === count)));
  return dense("facts.line", [...lacks, ...NET.directions[index]]);
}

function forward(planes, marks) {
  const [playable, turn, half] = [playableCells(marks), 1 + 2 * sum(marks), NET.width >> 1];
  const facts = GAME.lines.map((line, index) => lineFacts(line, index, marks));
  let cells = NET.places.map((place, cell) =>
    add(dense("embed", planes[cell]), dense("facts.cell", [+playable.includes(cell), turn, turn * place[0], ...place])),
  );
  for (let index = 0; index < NET.depth; index++) {
    const round = `rounds.${NET.shared ? 0 : index}`;
    const state = cells.map(normalised);
    const lines = GAME.lines.map((line, i) => relu(add(dense(`${round}.line`, line.map((cell) => state[cell]).reduce(add)), facts[i])));
    const fromBoard = dense(`${round}.from_board`, lines.reduce(add).map((total) => total / lines.length));
    const told = state.map((cell) => dense(`${round}.from_column`, cell));
    const updates = state.map((own, cell) => {
      const heard = own.map((_, i) => told[cell + (i < half ? -GAME.columns : GAME.columns)]?.[i] ?? 0);
      return add(add(dense(`${round}.from_cell`, own), heard), fromBoard);
    });
    GAME.lines.forEach((line, i) => {
      const message = dense(`${round}.from_lines`, lines[i]).map((value) => value * (NET.message_scale ?? 1));
      for (const cell of line) updates[cell] = add(updates[cell], message);
    });
    cells = cells.map((cell, i) => add(cell, dense(`${round}.out`, relu(updates[i]))));
  }
  return cells.map((cell) => dense("head", normalised(cell))[0]);
}
