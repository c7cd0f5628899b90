// Holds this tab's list of moves and choices. The server judges every board.
import { buildBoard, drawBoard, drawHistory } from "./board.js";
import { ask, byId, element } from "./dom.js";
import { buildSearchForm, drawGraph, searchChoices, showSearchChoices } from "./search.js";

const PAUSE_MS = { reply: 250, watching: 700 };
const NEXT_MARK = { ".": "X", X: "O", O: "." };

const config = await ask("config");
const blank = ".".repeat(config.rows * config.columns);
const state = {
  line: { setup: blank, first: "X", moves: [] },
  view: null, // the server's account of `line`; null while it is awaited or was refused
  editing: false,
  paused: false,
  losingLine: null,
  graph: null,
  watched: [],
  turn: 0, // counts changes, so that a late answer to an older question is dropped
};

const chosen = (id) => (byId(id).value === "" ? null : Number(byId(id).value));
const watching = () => byId("watch").checked;
const machineAt = (mark) => (watching() || state.losingLine ? null : chosen(`player-${mark}`));
const twoMachines = () => machineAt("X") !== null && machineAt("O") !== null;
const searchFor = (player) => (config.players[player]?.search ? searchChoices() : null);
const setBusy = (busy) => document.querySelector("main").setAttribute("aria-busy", busy);

async function update(changes = {}) {
  Object.assign(state, changes, { view: null });
  const turn = ++state.turn;
  const current = () => turn === state.turn;
  setBusy(true);
  try {
    const adviser = watching() ? null : chosen("adviser");
    const watched = watching() ? state.watched : null;
    const view = await ask("view", { line: state.line, adviser, search: searchFor(adviser), watched });
    if (!current()) return;
    state.view = view;
    draw();
    const player = view.to_move && !state.editing && !state.paused ? machineAt(view.to_move) : null;
    if (player !== null) {
      await new Promise((resume) => setTimeout(resume, twoMachines() ? PAUSE_MS.watching : PAUSE_MS.reply));
      const move = current() && (await ask("move", { line: state.line, player, search: searchFor(player) }));
      if (current()) play(move.cell, move.graph);
    }
  } catch (error) {
    if (current()) draw(error.message);
  }
  if (current()) setBusy(false);
}

function play(cell, graph = state.graph) {
  update({ line: { ...state.line, moves: [...state.line.moves, cell] }, graph, losingLine: null });
}

function draw(problem = "") {
  const { view, line, losingLine } = state;
  const showValues = byId("values").checked;
  const graphed = state.graph?.moves.map(({ cell }) => cell);
  if (view) drawBoard(view.cells, { showValues, last: line.moves.at(-1), graphed });
  else if (state.editing) drawBoard([...line.setup].map((mark) => ({ mark })));
  drawHistory(view?.history ?? [], showValues);
  drawGraph(state.graph);
  byId("problem").textContent = problem;
  byId("status").textContent = status();
  byId("setup").setAttribute("aria-pressed", state.editing);
  byId("setup").textContent = state.editing ? "Play from here" : "Set up";
  byId("setup").disabled = state.editing && !view;
  byId("undo").disabled = !line.moves.length;
  byId("pause").hidden = !twoMachines() && !state.paused;
  byId("pause").textContent = state.paused ? "Resume" : "Pause";
  byId("stepper").hidden = !losingLine;
  byId("step").textContent = losingLine ? `Move ${line.moves.length} of ${losingLine.length}` : "";
  byId("watched").hidden = !watching();
  byId("watched").textContent = view?.won_games
    ? `Won games learned from: ${view.won_games}. Shading is the move that it expects.`
    : "It expects nothing yet. Win a game with either side, then start a new one.";
}

function status() {
  const { view } = state;
  if (state.editing) return "Click a cell to cycle X, O and empty.";
  if (!view) return "";
  if (view.result) return view.result === "draw" ? "A draw." : `${view.result} has won.`;
  const player = machineAt(view.to_move);
  return `${view.to_move} to move${player === null ? "" : `: ${config.players[player].name}`}`;
}

function pick(cell) {
  const { view, line } = state;
  if (state.editing) {
    const marks = [...line.setup];
    marks[cell - 1] = NEXT_MARK[marks[cell - 1]];
    update({ line: { ...line, setup: marks.join("") } });
  } else if (view?.to_move && machineAt(view.to_move) === null && view.cells[cell - 1].mark === ".") {
    play(cell, null);
  }
}

function newGame() {
  if (watching() && state.view?.result) state.watched = [...state.watched, state.line].slice(-config.limits.watched);
  const line = { setup: blank, first: byId("first").value, moves: [] };
  update({ line, editing: false, paused: false, losingLine: null, graph: null });
}

function undo() {
  const history = state.view?.history ?? [];
  const lastByPerson = history.findLastIndex(({ mark }) => machineAt(mark) === null);
  const moves = state.line.moves.slice(0, lastByPerson);
  update({ line: { ...state.line, moves }, graph: null, paused: lastByPerson < 0 });
}

function toggleSetUp() {
  if (state.editing) return update({ editing: false });
  const setup = state.view?.cells.map(({ mark }) => mark).join("") ?? blank;
  const line = { setup, first: byId("first").value, moves: [] };
  update({ line, editing: true, paused: false, losingLine: null, graph: null });
}

function stepTo(count, losingLine = state.losingLine) {
  const line = { setup: blank, first: "X", moves: losingLine.slice(0, Math.max(count, 0)) };
  update({ line, losingLine, editing: false, paused: false, graph: null });
}

async function certify() {
  const player = chosen("judged");
  byId("verdict").textContent = "Walking every game…";
  try {
    const certificate = await ask("certificate", { player });
    byId("verdict").textContent = `${config.players[player].name}: ${certificate.sentences.join(" ")}`;
    if (!certificate.losing_line) return update({ losingLine: null, paused: state.losingLine !== null });
    byId("adviser").value = player;
    byId("watch").checked = false;
    stepTo(0, certificate.losing_line);
  } catch (error) {
    byId("verdict").textContent = error.message;
  }
}

async function search(event) {
  event.preventDefault();
  const line = state.line;
  try {
    const { graph } = await ask("search", { line, search: searchChoices() });
    if (line === state.line) update({ graph });
  } catch (error) {
    draw(error.message);
  }
}

function offerPlayers(id, none, selected) {
  const options = config.players.map(({ id: value, name }) => Object.assign(element("option", "", name), { value }));
  if (none) options.unshift(Object.assign(element("option", "", none), { value: "" }));
  byId(id).append(...options);
  byId(id).value = selected;
  byId(id).addEventListener("change", () => {
    const choices = config.players[chosen(id)]?.search;
    if (choices && choices !== shownChoices) showSearchChoices((shownChoices = choices));
    if (id !== "judged") update(id === "adviser" ? {} : { losingLine: null, paused: false });
  });
}

byId("game").textContent = `${config.rows} × ${config.columns}, ${config.k} in a row`;
byId("certificate-card").hidden = byId("values").disabled = !config.exact;
document.documentElement.style.setProperty("--columns", config.columns);
buildBoard(config, pick);
buildSearchForm(config);
let shownChoices = config.players.find((player) => player.search).search;
showSearchChoices(shownChoices);
offerPlayers("player-X", "you", "");
offerPlayers("player-O", "you", 0);
offerPlayers("adviser", "nobody", 0);
offerPlayers("judged", null, 0);

const clicks = {
  new: newGame,
  undo,
  setup: toggleSetUp,
  certify,
  pause: () => update({ paused: !state.paused }),
  back: () => stepTo(state.line.moves.length - 1),
  forward: () => stepTo(state.line.moves.length + 1),
};
for (const [id, action] of Object.entries(clicks)) byId(id).addEventListener("click", action);
byId("values").addEventListener("change", () => draw(byId("problem").textContent));
byId("watch").addEventListener("change", () => update({ losingLine: null }));
byId("first").addEventListener("change", () => {
  if (state.line.moves.length) newGame();
  else update({ line: { ...state.line, first: byId("first").value }, losingLine: null });
});
byId("search-form").addEventListener("submit", search);
update();
