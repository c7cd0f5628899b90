// The graph of each move's estimate as a search goes on.
import { byId, cellColour, element } from "./dom.js";

const FRAME = { left: 34, right: 352, top: 10, bottom: 196 };
const LABEL_HEIGHT = 13;
const MOST_LABELS = 12;

function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

export function drawGraph(graph, moveWord) {
  const figure = byId("graph");
  const [title, svg, caption] = figure.children;
  figure.hidden = !graph;
  title.textContent = graph?.title ?? "";
  svg.toggleAttribute("hidden", !graph?.iterations.length);
  if (!graph?.iterations.length) {
    svg.replaceChildren();
    caption.textContent = graph ? "It took a win or a block without searching." : "";
    return;
  }
  const all = graph.moves.flatMap((move) => move.estimates).filter((estimate) => estimate !== null);
  const [low, high, end] = [Math.min(0, ...all), Math.max(1, ...all), graph.iterations.at(-1)];
  const x = (iteration) => FRAME.left + ((FRAME.right - FRAME.left) * iteration) / end;
  const y = (estimate) => FRAME.bottom - ((FRAME.bottom - FRAME.top) * (estimate - low)) / (high - low);
  const levels = high - low > 4 ? [low, (low + high) / 2, high] : [...new Set([low, 0, 0.5, 1, high])];
  const middle = { y: FRAME.bottom + 16, "text-anchor": "middle" };
  svg.replaceChildren(
    ...levels.flatMap((level) => [
      shape("line", { x1: FRAME.left, x2: FRAME.right, y1: y(level), y2: y(level) }),
      shape("text", { x: FRAME.left - 5, y: y(level) + 4, "text-anchor": "end" }, +level.toFixed(2)),
    ]),
    shape("text", { x: x(0), ...middle }, 0),
    shape("text", { x: x(end), ...middle, "text-anchor": "end" }, end),
    shape("text", { x: x(end / 2), ...middle, y: FRAME.bottom + 26 }, "iteration (1 is a win, 0.5 a draw, 0 a loss)"),
    ...graph.moves.map(({ cell, estimates }) => {
      const points = estimates.flatMap((estimate, i) => (estimate === null ? [] : `${x(graph.iterations[i])},${y(estimate)}`));
      return shape("polyline", { points: points.join(" "), stroke: cellColour(cell), "data-cell": cell });
    }),
    ...labels(graph.moves, y, moveWord.replace("column", "col.")),
  );
  caption.replaceChildren(
    ...graph.moves.map(({ cell, visits, estimates }) => {
      const entry = element("span", "", `${moveWord} ${cell}: ${estimates.at(-1).toFixed(2)}, ${visits} visit${visits === 1 ? "" : "s"}`);
      entry.style.setProperty("--colour", cellColour(cell));
      return entry;
    }),
  );
}

// At the ends of the most visited moves' lines, pushed apart where they would overlap.
function labels(moves, y, moveWord) {
  const ends = moves
    .toSorted((a, b) => b.visits - a.visits)
    .slice(0, MOST_LABELS)
    .map(({ cell, estimates }) => ({ cell, end: y(estimates.at(-1)) }))
    .sort((a, b) => a.end - b.end);
  let above = -Infinity;
  return ends.flatMap(({ cell, end }, index) => {
    const lowest = FRAME.bottom - LABEL_HEIGHT * (ends.length - 1 - index);
    above = Math.min(Math.max(end, above + LABEL_HEIGHT), lowest);
    const leader = shape("path", { d: `M${FRAME.right},${end}L${FRAME.right + 9},${above}`, stroke: cellColour(cell) });
    return [leader, shape("text", { x: FRAME.right + 11, y: above + 4, class: "label" }, `${moveWord} ${cell}`)];
  });
}
