// The search's options, and the graph of each move's estimate.
import { byId, cellColour, element } from "./dom.js";

const NUMBERS = ["iterations", "playouts", "exploration"];
const FRAME = { left: 34, right: 470, top: 8, bottom: 186 };

export function buildSearchForm({ rows, columns, limits }) {
  byId("iterations").max = limits.iterations;
  byId("playouts").max = limits.playouts;
  for (let cell = 1; cell <= rows * columns; cell++) {
    const input = Object.assign(element("input"), { type: "number", step: "any", placeholder: cell });
    input.setAttribute("aria-label", `Starting score of cell ${cell}`);
    input.style.setProperty("--colour", cellColour(cell));
    byId("starts").append(input);
  }
}

export function showSearchChoices(choices) {
  for (const name of [...NUMBERS, "playout"]) byId(name).value = choices[name];
  byId("greedy").checked = choices.greedy;
  [...byId("starts").children].forEach((input, index) => {
    input.value = choices.start.find(({ cell }) => cell === index + 1)?.score ?? "";
  });
}

export function searchChoices() {
  const start = [...byId("starts").children]
    .map((input, index) => ({ cell: index + 1, score: input.valueAsNumber }))
    .filter(({ score }) => Number.isFinite(score));
  const numbers = Object.fromEntries(NUMBERS.map((name) => [name, byId(name).valueAsNumber]));
  return { ...numbers, playout: byId("playout").value, greedy: byId("greedy").checked, start };
}

function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

export function drawGraph(graph) {
  const figure = byId("graph");
  figure.hidden = !graph;
  if (!graph) return;
  const [svg, caption] = figure.children;
  svg.toggleAttribute("hidden", !graph.iterations.length);
  if (!graph.iterations.length) {
    caption.textContent = "It took a win or a block without searching.";
    return;
  }
  const all = graph.moves.flatMap((move) => move.estimates).filter((estimate) => estimate !== null);
  const [low, high, end] = [Math.min(0, ...all), Math.max(1, ...all), graph.iterations.at(-1)];
  const x = (iteration) => FRAME.left + ((FRAME.right - FRAME.left) * iteration) / end;
  const y = (estimate) => FRAME.bottom - ((FRAME.bottom - FRAME.top) * (estimate - low)) / (high - low);
  const levels = high - low > 4 ? [low, (low + high) / 2, high] : [...new Set([low, 0, 0.5, 1, high])];
  const middle = { y: 202, "text-anchor": "middle" };
  svg.replaceChildren(
    ...levels.flatMap((level) => [
      shape("line", { x1: FRAME.left, x2: FRAME.right, y1: y(level), y2: y(level) }),
      shape("text", { x: FRAME.left - 5, y: y(level) + 4, "text-anchor": "end" }, +level.toFixed(2)),
    ]),
    shape("text", { x: x(0), ...middle }, 0),
    shape("text", { x: x(end), ...middle, "text-anchor": "end" }, end),
    shape("text", { x: x(end / 2), ...middle, y: 212 }, "iteration"),
    ...graph.moves.map(({ cell, estimates }) => {
      const points = estimates.flatMap((estimate, i) => (estimate === null ? [] : `${x(graph.iterations[i])},${y(estimate)}`));
      return shape("polyline", { points: points.join(" "), stroke: cellColour(cell), "data-cell": cell });
    }),
  );
  caption.replaceChildren(
    ...graph.moves.map(({ cell, visits, estimates }) => {
      const entry = element("span", "", `cell ${cell}: ${estimates.at(-1).toFixed(2)}, ${visits} visits`);
      entry.style.setProperty("--colour", cellColour(cell));
      return entry;
    }),
  );
}
