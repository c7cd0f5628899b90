// The game and the choices in the address, so that they survive a reload and can be shared.
import { initialState, isReviewing, playerNamed, replay } from "./state.js";

const FLAGS = ["learning", "editing", "paused"];

export function addressOf(state) {
  const usual = fields(initialState(state.config));
  const changed = Object.entries(fields(state)).filter(([key, value]) => value !== usual[key]);
  // Another server has another usual opponent, so the seats are always named.
  const always = { game: state.config.game, x: state.seats.X ?? "", o: state.seats.O ?? "" };
  return changed.length ? `#${new URLSearchParams({ ...always, ...Object.fromEntries(changed) })}` : "#";
}

function fields(state) {
  const { line, seats } = state;
  return {
    setup: line.setup,
    first: line.first,
    moves: line.moves.join("-"),
    starts: state.starts,
    x: seats.X ?? "",
    o: seats.O ?? "",
    shade: state.adviser ?? "",
    values: state.showValues,
    ...Object.fromEntries(FLAGS.map((flag) => [flag, state[flag]])),
    judged: isReviewing(state) ? state.proof.player : state.stepToRestore === null ? "" : state.judged,
    step: state.step ?? state.stepToRestore ?? "",
    options: JSON.stringify(state.options),
    demonstrations: JSON.stringify(state.demonstrations),
  };
}

// Anyone may have written the address, so what does not fit this server is dropped, with a notice.
export function stateAt(hash, config) {
  const state = initialState(config);
  const given = { ...fields(state), ...Object.fromEntries(new URLSearchParams(hash.slice(1))) };
  if (given.game && given.game !== config.game) {
    return { ...state, notice: `That address holds a game of ${given.game}, and this server plays ${config.game}.` };
  }
  const notices = new Set();
  const player = (name) => {
    if (name && !playerNamed(state, name)) notices.add(`This server has no player ${name}.`);
    return playerNamed(state, name)?.name ?? null;
  };
  const isLine = (line) =>
    typeof line?.setup === "string" &&
    new RegExp(`^[XO.]{${state.line.setup.length}}$`).test(line.setup) &&
    ["X", "O"].includes(line.first) &&
    Array.isArray(line.moves) &&
    line.moves.every((_, turn) => replay(config, { ...line, moves: line.moves.slice(0, turn + 1) }).last !== undefined);
  const line = { setup: given.setup, first: given.first, moves: given.moves.split("-").filter(Boolean).map(Number) };
  if (!isLine(line)) notices.add("The game in the address is damaged, so this is a new one.");
  const options = Object.entries(parsed(given.options) ?? {});
  const judged = player(given.judged);
  return {
    ...state,
    ...(judged && /^\d{1,2}$/.test(given.step) && { judged, stepToRestore: Number(given.step) }),
    line: isLine(line) ? line : state.line,
    starts: given.starts === "O" ? "O" : "X",
    seats: { X: player(given.x), O: player(given.o) },
    adviser: player(given.shade),
    showValues: config.exact && String(given.values) !== "false",
    ...Object.fromEntries(FLAGS.map((flag) => [flag, given[flag] === "true"])),
    options: Object.fromEntries(options.filter(([name, form]) => playerNamed(state, name)?.search && Array.isArray(form?.start))),
    demonstrations: [parsed(given.demonstrations)].flat().filter(isLine).slice(-config.limits.demonstrations),
    notice: [...notices].join(" "),
  };
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
