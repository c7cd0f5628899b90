// Each channel's 3x3 neighbourhood of a cell, with zeros beyond the edge.
function patch(state, cell) {
  const row = Math.floor(cell / GAME.columns);
  const column = cell % GAME.columns;
  const values = [];
  for (let channel = 0; channel < state[0].length; channel++) {
    for (let r = row - 1; r <= row + 1; r++) {
      for (let c = column - 1; c <= column + 1; c++) {
        const inside = r >= 0 && r < GAME.rows && c >= 0 && c < GAME.columns;
        values.push(inside ? state[r * GAME.columns + c][channel] : 0);
      }
    }
  }
  return values;
}

function forward(planes) {
  let state = planes;
  for (let layer = 0; layer < NET.depth; layer++) {
    state = state.map((_, cell) => relu(dense(`hidden.${layer}`, patch(state, cell))));
  }
  return dense("head", state.flat());
}
