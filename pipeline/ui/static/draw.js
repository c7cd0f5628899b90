// The one function that draws the page. It reads the state and nothing else.
import { drawBoard, drawHistory, focusBoard } from "./board.js";
import { byId, setText } from "./dom.js";
import { drawGraph } from "./graph.js";
import { described, drawSearchForm } from "./options.js";
import { hasTwoMachines, isReviewing, keptByUndo, machineAt, replay, shownAdviser, shownLine } from "./state.js";

const LONGEST_FITTING_NAME = 24;

export function draw(state) {
  const focused = document.activeElement;
  const { config, view, showValues } = state;
  const line = shownLine(state);
  const { marks, history, next, last } = replay(config, line);
  const graphed = state.graph?.moves.map(({ cell }) => cell);
  drawBoard(config, view?.cells ?? marks.map((mark) => ({ mark })), { showValues, last, graphed });
  drawHistory(view?.history ?? history, showValues, isReviewing(state) ? state.proof : {});
  drawGraph(state.graph, config.move_word);
  drawSearchForm(state);
  drawButtons(state);
  drawChoices(state);
  setText("status", status(state, next));
  setText("cover", view?.cover ?? "");
  drawProblem(state);
  setText("notice", state.notice);
  setText("legend", legend(state));
  setText("verdict", state.proof?.text ?? "");
  document.querySelector("main").setAttribute("aria-busy", state.busy);
  if (focused?.closest("[hidden]")) (isReviewing(state) ? byId("forward").focus() : focusBoard());
}

// Beside the control that caused it, which on a phone is far from the board.
function drawProblem({ problem, refusal }) {
  const before = byId(refusal ? "search-form" : "game-buttons");
  if (before.nextElementSibling !== byId("problem")) before.after(byId("problem"));
  setText("problem", (refusal || problem).replaceAll("`", ""));
}

function drawButtons(state) {
  const { editing, paused, step } = state;
  // Not `disabled`, which would drop the keyboard's focus.
  const enable = (id, enabled) => byId(id).setAttribute("aria-disabled", !enabled);
  byId("stepper").hidden = !isReviewing(state);
  byId("game-buttons").hidden = isReviewing(state);
  setText("step", isReviewing(state) ? `Move ${step} of ${state.proof.line.length}` : "");
  // On a phone the whole verdict is far below.
  setText("gist", isReviewing(state) ? state.proof.gist : "");
  enable("back", step > 0);
  enable("forward", isReviewing(state) && step < state.proof.line.length);
  enable("undo", keptByUndo(state) >= 0);
  enable("setup", !editing || state.view || state.busy);
  byId("setup").setAttribute("aria-pressed", editing);
  setText("setup", editing ? "Play from here" : "Set up");
  byId("pause").hidden = !hasTwoMachines(state) && !paused;
  setText("pause", paused ? "Resume" : "Pause");
}

function drawChoices(state) {
  const { config, learning, view } = state;
  const chosen = { "player-X": state.seats.X, "player-O": state.seats.O, adviser: state.adviser };
  for (const [id, name] of Object.entries({ ...chosen, judged: state.judged, searcher: state.searcher })) {
    byId(id).value = name ?? "";
    // A select cannot wrap, so a long name is also written out beneath it.
    const whole = name === null ? "" : described(state, name);
    byId(id).nextElementSibling.textContent = whole !== name || whole.length > LONGEST_FITTING_NAME ? whole : "";
    if (id in chosen) byId(id).parentElement.hidden = learning;
  }
  byId("first").value = state.editing ? state.line.first : state.starts;
  const later = !state.editing && state.starts !== state.line.first;
  setText("first-note", state.editing ? "Decides who moves when the counts are equal." : later ? "From the next game on." : "");
  byId("values").checked = state.showValues;
  byId("values-label").hidden = !config.exact;
  byId("certificate-card").hidden = !config.certifies || learning;
  byId("search-card").hidden = learning;
  byId("searcher-field").hidden = byId("searcher").length < 2;
  byId("watch").checked = learning;
  byId("demonstrations").hidden = !learning;
  if (view) {
    const nothing = "It expects nothing yet. Win a game with either side, then start a new one.";
    setText("demonstrations", view.won_games ? `Won games learned from: ${view.won_games}.` : nothing);
  }
}

function status(state, next) {
  const { view, proof } = state;
  const ending = view?.result && (view.result === "draw" ? "A draw." : `${view.result} has won${view.cells.some((cell) => cell.losing) ? ": the other side completed a line" : ""}.`);
  if (state.editing && !isReviewing(state)) {
    const turn = ending || (view ? `${next} to move${state.showValues ? `; the values are ${next}'s` : ""}.` : "");
    return `Setting up. ${turn}`;
  }
  if (ending) return ending;
  if (isReviewing(state)) return `${proof.heading}: ${next} to move`;
  const machine = machineAt(state, next);
  if (machine === null) return `${next} to move`;
  if (state.paused) return `Paused. Press Resume for ${machine} to play ${next}.`;
  return state.problem && !state.busy ? `${next}, ${machine}, is waiting on the problem below.` : `${next} to move: ${machine}`;
}

function legend(state) {
  const adviser = state.learning ? "the learner" : shownAdviser(state);
  const ring = state.showValues ? ": green if that move is right, and red if it is a mistake." : ".";
  return [
    state.editing && "Click a cell to cycle X, O and empty.",
    state.showValues && "Each cell that can be played shows the exact result for the side to move, and the moves to the end.",
    !state.config.exact && "This game is too large to solve here, so there are no exact values.",
    adviser && `Shading shows the move scores of ${adviser}, and a ring marks its top move${ring}`,
  ]
    .filter(Boolean)
    .join(" ");
}
