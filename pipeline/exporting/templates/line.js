function forward(planes) {
  let cells = planes.map((cell) => dense("embed", cell));
  for (let index = 0; index < NET.depth; index++) {
    const round = `rounds.${NET.shared ? 0 : index}`;
    const lines = GAME.lines.map((line) => relu(dense(`${round}.line`, line.map((cell) => cells[cell]).reduce(add))));
    const fromBoard = dense(`${round}.from_board`, lines.reduce(larger));
    const updates = cells.map((cell) => add(dense(`${round}.from_cell`, cell), fromBoard));
    GAME.lines.forEach((line, i) => {
      const message = dense(`${round}.from_lines`, lines[i]);
      for (const cell of line) updates[cell] = add(updates[cell], message);
    });
    cells = cells.map((cell, i) => add(cell, relu(updates[i])));
  }
  return cells.map((cell) => dense("head", cell)[0]);
}
