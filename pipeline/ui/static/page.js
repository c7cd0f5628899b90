// What each control does to the state. `set` is the only place that changes it.
import { addressOf, stateAt } from "./address.js";
import { buildBoard } from "./board.js";
import { byId, element } from "./dom.js";
import { draw } from "./draw.js";
import { buildSearchForm, described, readForm, requested } from "./options.js";
import { ask, Restarted, Unreachable } from "./server.js";
import {
  hasTwoMachines, isReviewing, keptByUndo, landing, machineAt, machineToMove, moveAt, newLine, playerNamed, replay,
  shownAdviser, shownLine,
} from "./state.js";

const WAIT_MS = { reply: 250, watching: 700, retry: 1000 };
const NEXT_MARK = { ".": "X", X: "O", O: "." };
const RESTARTED = "The server was started again, so this page was reloaded with its present players.";

const wait = (time) => new Promise((resume) => setTimeout(resume, time));
const config = await firstAnswer();
let state = stateAt(location.hash, config);
let latest = null; // the newest `refresh`; an older one drops its answers

function set(changes) {
  const before = JSON.stringify(shownLine(state));
  state = { ...state, ...changes };
  // What the server said of another position must not outlast it.
  if (JSON.stringify(shownLine(state)) !== before) state = { ...state, view: null, graph: changes.graph ?? null };
  if ((location.hash || "#") !== addressOf(state)) history.replaceState(history.state, "", addressOf(state));
  draw(state);
}

// A change by the person or by a machine's move, after which the server is asked what follows.
function change(changes) {
  set({ ...changes, problem: "", refusal: "", busy: true });
  refresh();
}

// The game that this replaces stays one step back in the browser's history, and the learner sees it.
function replaceGame(changes) {
  const mayBeWon = state.line.moves.length > 0 && (state.view === null || state.view.result);
  const demonstrations = [...state.demonstrations, ...(state.learning && mayBeWon ? [state.line] : [])].slice(-config.limits.demonstrations);
  if (state.line.moves.length || /[XO]/.test(state.line.setup)) history.pushState(null, "", location.href);
  change({ editing: false, paused: false, step: null, graph: null, notice: "", demonstrations, ...changes });
}

async function refresh() {
  const mine = (latest = {});
  try {
    const { view, problem } = await viewOf(state);
    if (mine !== latest) return;
    set({ view, problem });
    const machine = machineToMove(state);
    if (machine === null) return set({ busy: false });
    await wait(hasTwoMachines(state) ? WAIT_MS.watching : WAIT_MS.reply);
    if (mine !== latest) return;
    const { cell, graph } = await ask("move", { line: state.line, ...requested(state, machine) }, config);
    if (mine === latest) play(cell, graph && { ...graph, title: graphTitle(machine, `before it played ${config.move_word} ${cell}`) });
  } catch (error) {
    if (mine !== latest) return;
    set({ problem: error.message, busy: false });
    if (error instanceof Restarted) return reload();
    if (!(error instanceof Unreachable)) return;
    set({ problem: `${error.message} This page keeps trying.` });
    await wait(WAIT_MS.retry);
    if (mine === latest) refresh();
  }
}

// With invalid options the board is still shown, without shading.
async function viewOf(state) {
  const request = { line: shownLine(state), demonstrations: state.learning ? state.demonstrations : null };
  const seated = isReviewing(state) ? [] : [..."XO"].filter((mark) => machineAt(state, mark) !== null);
  request.seats = Object.fromEntries(seated.map((mark) => [mark, playerNamed(state, machineAt(state, mark)).id]));
  let problem = "";
  try {
    if (shownAdviser(state) !== null) {
      const { player, search } = requested(state, shownAdviser(state));
      Object.assign(request, { adviser: player, search });
    }
  } catch (error) {
    problem = error.message;
  }
  const view = await ask("view", request, config);
  return { view, problem: problem || view.problem || "" };
}

async function firstAnswer() {
  for (;;) {
    try {
      return await ask("config");
    } catch (error) {
      byId("problem").textContent = error.message;
      await wait(WAIT_MS.retry);
    }
  }
}

function reload() {
  history.replaceState({ restarted: true }, "");
  location.reload();
}

function graphTitle(player, when) {
  return `The search of ${described(state, player)}, as ${replay(config, shownLine(state)).next}, ${when}`;
}

function play(move, graph = null, isByPerson = false) {
  change({ line: { ...state.line, moves: [...state.line.moves, move] }, graph, ...(isByPerson && { notice: "" }) });
}

function pick(cell) {
  const { line, view } = state;
  const [move, { marks }] = [moveAt(config, cell), replay(config, line)];
  if (isReviewing(state)) return;
  if (state.editing) {
    const changed = marks[cell] === "." ? landing(config, marks, move) : cell;
    marks[changed] = NEXT_MARK[marks[changed]];
    change({ line: { ...line, setup: marks.join("") } });
  } else if (view?.to_move && machineAt(state, view.to_move) === null && landing(config, marks, move) !== undefined) {
    play(move, null, true);
  } else if (view?.to_move && machineAt(state, view.to_move) === null) {
    set({ notice: config.gravity ? `Column ${move} is full.` : `Cell ${move} is taken.` });
  } else if (state.problem) {
    change({});
  }
}

function newGame() {
  replaceGame({ line: newLine(config, state.starts) });
}

function undo() {
  change({ line: { ...state.line, moves: state.line.moves.slice(0, keptByUndo(state)) }, paused: hasTwoMachines(state) });
}

function toggleSetUp() {
  if (state.editing) return change({ editing: false });
  const { marks, began } = replay(config, state.line);
  replaceGame({ line: { setup: marks.join(""), first: began, moves: [] }, editing: true });
}

function startedBy(first) {
  const hasBegun = state.line.moves.length > 0;
  return { starts: state.editing ? state.starts : first, line: hasBegun ? state.line : { ...state.line, first } };
}

// `step` is where a losing line opens.
async function certify(step = 0) {
  const player = state.judged;
  const title = described(state, player);
  const pending = { player, text: `${title}: looking for a game that beats it…` };
  change({ proof: pending, step: null });
  try {
    const found = await ask("certificate", requested(state, player), config);
    if (state.proof !== pending) return;
    const proof = { player, text: `${title}: ${found.sentences.join(" ")}`, gist: `${title} ${found.gist}`, ...found.shown };
    if (!proof.line || state.learning) return showVerdict(proof);
    change({ proof, step: Math.min(step, proof.line.length), stepToRestore: null });
    byId("forward").focus({ preventScroll: true });
    for (const id of ["gist", "status"]) byId(id).scrollIntoView({ block: "nearest" });
  } catch (error) {
    if (error instanceof Restarted) return reload();
    if (state.proof === pending) showVerdict({ player, text: error.message.replaceAll("`", "") });
  }
}

function showVerdict(proof) {
  change({ proof, stepToRestore: null });
  byId("verdict").scrollIntoView({ block: "nearest" });
}

// The address names only the player and the step, so that a verdict always comes from the server.
function open(changes) {
  change(changes);
  if (state.stepToRestore !== null) certify(state.stepToRestore);
}

async function search(event) {
  event.preventDefault();
  const asked = JSON.stringify(shownLine(state));
  const title = graphTitle(state.searcher, "in this position");
  try {
    const { graph } = await ask("search", { line: shownLine(state), ...requested(state, state.searcher) }, config);
    if (asked !== JSON.stringify(shownLine(state))) return;
    change({ graph: { ...graph, title } });
    byId("graph").scrollIntoView({ block: "nearest" });
  } catch (error) {
    if (error instanceof Restarted) return reload();
    set({ refusal: error.message });
    byId("problem").scrollIntoView({ block: "nearest" });
  }
}

function changeOptions() {
  const isOutdated = state.proof?.player === state.searcher;
  change({ options: { ...state.options, [state.searcher]: readForm() }, ...(isOutdated && { proof: null, step: null }) });
}

function offerPlayers(id, players, none, changesFor) {
  const options = players.map(({ name }) => Object.assign(element("option", "", name), { value: name }));
  if (none) options.unshift(Object.assign(element("option", "", none), { value: "" }));
  byId(id).append(...options);
  byId(id).addEventListener("change", () => {
    const name = byId(id).value || null;
    change({ searcher: playerNamed(state, name)?.search ? name : state.searcher, notice: "", ...changesFor(name) });
  });
}

// The game on the board stays as it is. A player that is made to move first starts the next one.
const seat = (mark) => (name) => {
  const [before, now] = [state.seats[mark], name].map((each) => playerNamed(state, each)?.moves_first);
  return { seats: { ...state.seats, [mark]: name }, step: null, starts: now ? mark : before ? state.line.first : state.starts };
};
offerPlayers("player-X", config.players, "you", seat("X"));
offerPlayers("player-O", config.players, "you", seat("O"));
offerPlayers("adviser", config.players, "nobody", (adviser) => ({ adviser }));
offerPlayers("judged", config.players, null, (judged) => ({ judged }));
offerPlayers("searcher", config.players.filter((player) => player.search), null, () => ({}));

const clicks = {
  new: newGame,
  undo,
  setup: toggleSetUp,
  certify: () => certify(),
  pause: () => change({ paused: !state.paused }),
  back: () => change({ step: state.step - 1 }),
  forward: () => change({ step: state.step + 1 }),
  leave: () => change({ step: null }),
};
for (const [id, action] of Object.entries(clicks)) {
  byId(id).addEventListener("click", () => byId(id).getAttribute("aria-disabled") === "true" || action());
}
byId("values").addEventListener("change", ({ target }) => set({ showValues: target.checked }));
byId("watch").addEventListener("change", ({ target }) => change({ learning: target.checked, step: null, paused: false }));
byId("first").addEventListener("change", ({ target }) => change(startedBy(target.value)));
byId("search-form").addEventListener("submit", search);
byId("search-form").addEventListener("input", ({ target }) => target.id === "searcher" || changeOptions());
addEventListener("popstate", () => open(stateAt(location.hash, config)));

byId("game").textContent = [config.title ?? `${config.rows} × ${config.columns}, ${config.k} in a row`, config.rules].filter(Boolean).join(". ");
byId("first").parentElement.hidden = config.x_begins;
document.documentElement.style.setProperty("--columns", config.drawing ? Math.min(config.columns, 6) : config.columns);
document.body.classList.toggle("gravity", config.gravity);
buildBoard(config, pick);
buildSearchForm(config);
const restarted = history.state?.restarted;
history.replaceState(null, "");
open({ notice: [restarted && RESTARTED, state.notice].filter(Boolean).join(" ") });
