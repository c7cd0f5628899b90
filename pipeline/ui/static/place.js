// Lays out the cells of a board that is no plain grid, as `game/drawing.py` describes it.
export function placeCells(board, cells, { shape, width, height, cell_height, centres, edges }) {
  const [across, down] = [width, height].map((size) => (length) => `${(100 * length) / size}%`);
  const filled = shape === "hexagon" ? 0.95 : 0.94; // the rest is the gap
  board.classList.add(shape);
  Object.assign(board.style, { display: "block", position: "relative", aspectRatio: width / height, maxWidth: `${width * 130}px` });
  for (const [side, points] of edges) {
    const clipPath = `polygon(${points.map(([x, y]) => `${across(x)} ${down(y)}`)})`;
    const edge = Object.assign(document.createElement("div"), { className: side });
    Object.assign(edge.style, { position: "absolute", inset: 0, background: "currentColor", opacity: 0.75, clipPath });
    board.prepend(edge);
  }
  centres.forEach(([x, y], index) =>
    Object.assign(cells[index].style, {
      position: "absolute", left: across(x), top: down(y), translate: "-50% -50%", aspectRatio: "auto",
      width: across(filled), height: down(filled * cell_height),
      ...(shape === "circle" && { borderRadius: "50%" }),
      ...(shape === "hexagon" && { border: 0, borderRadius: 0, outlineOffset: "-12px", clipPath: "polygon(50% 0, 100% 25%, 100% 75%, 50% 100%, 0 75%, 0 25%)" }),
    }),
  );
}
