// The page's one state, and what follows from it. Nothing here touches the document.

const other = (mark) => (mark === "X" ? "O" : "X");

export function initialState(config) {
  const { players } = config;
  const first = players[0].moves_first ? "O" : "X";
  return {
    config,
    // What the person has chosen. Players go by name. The address keeps these.
    line: newLine(config, first),
    starts: first, // of the next game
    seats: { X: null, O: players[0].name }, // null is a person
    adviser: players[0].name,
    options: {}, // per MCTS player whose options were changed: the form's fields, as typed
    showValues: config.exact,
    learning: false,
    demonstrations: [], // the games that the learner imitates
    editing: false,
    paused: false,
    // Only for this visit.
    judged: players[0].name,
    searcher: players.find((player) => player.search).name, // whose options the form shows
    proof: null, // { player, text, gist }, and for a losing line also { line, losing_move, heading, consequence }
    step: null, // how much of the proof's losing line is shown, in place of the game
    stepToRestore: null, // from the address, until the proof has come
    notice: "",
    // What the server has said of the shown position.
    view: null,
    graph: null,
    problem: "",
    refusal: "", // of a search
    busy: true,
  };
}

export const newLine = ({ rows, columns }, first) => ({ setup: ".".repeat(rows * columns), first, moves: [] });

export const playerNamed = (state, name) => state.config.players.find((player) => player.name === name);

export const isReviewing = (state) => state.step !== null;

export function shownLine(state) {
  if (!isReviewing(state)) return state.line;
  return { ...newLine(state.config, "X"), moves: state.proof.line.slice(0, state.step) };
}

// A move is a number from 1, and its stack lists the cells, from 0, that it fills in turn.
export const moveAt = ({ stacks }, cell) => stacks.findIndex((stack) => stack.includes(cell)) + 1;

export const landing = ({ stacks }, marks, move) => stacks[move - 1]?.find((cell) => marks[cell] === ".");

// The marks need no server, so a move shows even when a request fails. Results and values do.
export function replay(config, { setup, first, moves }) {
  const marks = [...setup];
  const surplus = marks.filter((mark) => mark === "X").length - marks.filter((mark) => mark === "O").length;
  let next = surplus === 0 ? first : surplus > 0 ? "O" : "X";
  const began = surplus === 0 ? first : other(next); // and so moves whenever the counts are equal
  const history = [];
  let last = null;
  for (const move of moves) {
    last = landing(config, marks, move);
    history.push({ cell: move, mark: (marks[last] = next) });
    next = other(next);
  }
  return { marks, history, next, last, began };
}

export const machineAt = (state, mark) => (state.learning ? null : state.seats[mark]);

export const hasTwoMachines = (state) => machineAt(state, "X") !== null && machineAt(state, "O") !== null;

export function machineToMove(state) {
  const halted = state.editing || state.paused || isReviewing(state) || !state.view?.to_move;
  return halted ? null : machineAt(state, state.view.to_move);
}

export const shownAdviser = (state) => (isReviewing(state) ? state.proof.player : state.learning ? null : state.adviser);

// How many moves Undo keeps: those before the person's last, or all but one when nobody is seated.
export function keptByUndo(state) {
  const { history } = replay(state.config, state.line);
  return hasTwoMachines(state) ? history.length - 1 : history.findLastIndex(({ mark }) => machineAt(state, mark) === null);
}
