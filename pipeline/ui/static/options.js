// Each MCTS player's options: as the form holds them, and as the server takes them.
import { byId, cellColour, element } from "./dom.js";
import { playerNamed } from "./state.js";

const NUMBERS = ["iterations", "playouts", "exploration"];

export function buildSearchForm({ stacks, move_word, limits }) {
  for (const name of ["iterations", "playouts"]) byId(name).max = limits[name];
  for (let cell = 1; cell <= stacks.length; cell++) {
    // Text, since a number field drops a decimal comma without a word.
    const input = Object.assign(element("input"), { type: "text", inputMode: "decimal" });
    input.setAttribute("aria-label", `Starting score of ${move_word} ${cell}`);
    input.style.setProperty("--colour", cellColour(cell));
    const label = element("label", "", `${move_word.replace("column", "col.")} ${cell}`);
    label.append(input);
    byId("starts").append(label);
  }
}

const startInputs = () => [...byId("starts").querySelectorAll("input")];

export function readForm() {
  const texts = Object.fromEntries([...NUMBERS, "playout"].map((name) => [name, byId(name).value]));
  return { ...texts, greedy: byId("greedy").checked, start: startInputs().map((input) => input.value) };
}

export function drawSearchForm(state) {
  const own = playerNamed(state, state.searcher).search;
  const form = state.options[state.searcher] ?? { ...own, start: [] };
  if (!state.options[state.searcher]) for (const { cell, score } of own.start) form.start[cell - 1] = score;
  // A field is left alone if it already says so, or a half-typed number would be wiped.
  const fill = (input, value) => input.value === String(value) || (input.value = value);
  for (const name of [...NUMBERS, "playout"]) fill(byId(name), form[name]);
  startInputs().forEach((input, index) => fill(input, form.start[index] ?? ""));
  byId("greedy").checked = form.greedy;
}

// A player in a request. One whose options were never changed plays as it was started.
export function requested(state, name) {
  const form = state.options[name];
  return { player: playerNamed(state, name).id, search: form ? checked(form, name, state.config.limits) : null };
}

function checked(form, player, limits) {
  const number = (label, text, low, high, whole) => {
    const value = String(text).trim() === "" ? NaN : Number(String(text).replace(",", "."));
    if (value >= low && value <= high && (!whole || Number.isInteger(value))) return value;
    const range = `from ${low.toLocaleString("en")} to ${high.toLocaleString("en")}`;
    throw new Error(`${label} of ${player} must be a ${whole ? "whole " : ""}number ${range}.`);
  };
  const score = (text, cell) => number(`Starting score ${cell}`, text, -limits.score, limits.score);
  return {
    iterations: number("Iterations", form.iterations, 1, limits.iterations, true),
    playouts: number("Playouts", form.playouts, 1, limits.playouts, true),
    exploration: number("Exploration", form.exploration, 0, limits.exploration),
    playout: form.playout,
    greedy: form.greedy,
    start: form.start.flatMap((text, index) => (String(text).trim() === "" ? [] : { cell: index + 1, score: score(text, index + 1) })),
  };
}

// Its name, and the options that are no longer those in its name.
export function described(state, name) {
  const [form, own] = [state.options[name], playerNamed(state, name).search];
  if (!form) return name;
  const changed = [...NUMBERS, "playout", "greedy"].filter((key) => String(form[key]) !== String(own[key]));
  const words = changed.map((key) => `${key} ${form[key]}`);
  if (form.start.some((text) => text !== "")) words.push("starting scores");
  return words.length ? `${name} with ${words.join(", ")}` : name;
}
