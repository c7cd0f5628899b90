// Draws the cells that the server describes, and turns clicks and keys into cells, counted from 0.
import { byId, cellColour, element } from "./dom.js";
import { placeCells } from "./place.js";
import { moveAt } from "./state.js";

const RESULTS = { 1: "win", 0: "draw", "-1": "loss" };
const buttons = [];

export function buildBoard(config, onPick) {
  const { rows, columns, stacks } = config;
  for (let index = 0; index < rows * columns; index++) {
    const button = element("button", "cell");
    button.tabIndex = index ? -1 : 0;
    button.style.setProperty("--colour", cellColour(moveAt(config, index)));
    button.addEventListener("click", () => onPick(index));
    for (const event of ["pointerenter", "pointerleave"]) {
      const stack = stacks[moveAt(config, index) - 1];
      button.addEventListener(event, () => stack.forEach((cell) => buttons[cell].toggleAttribute("data-aimed", stack.length > 1 && event === "pointerenter")));
    }
    button.addEventListener("focus", () => {
      for (const other of buttons) other.tabIndex = other === button ? 0 : -1;
    });
    button.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
      if (step) {
        event.preventDefault();
        buttons[index + step]?.focus();
      }
    });
    buttons.push(button);
  }
  byId("board").append(...buttons);
  if (config.drawing) placeCells(byId("board"), buttons, config.drawing);
  addEventListener("keydown", ({ key, target, ctrlKey, altKey, metaKey }) => {
    const isTyping = target.matches("select, input:not([type=checkbox])") || ctrlKey || altKey || metaKey;
    if (/^[1-9]$/.test(key) && stacks.length <= 9 && !isTyping) buttons[stacks[key - 1]?.at(-1)]?.click();
  });
}

export function drawBoard(config, cells, { showValues = false, last = null, graphed = [] } = {}) {
  cells.forEach((cell, index) => {
    const [button, move] = [buttons[index], moveAt(config, index)];
    const stack = config.stacks[move - 1];
    const isNamed = index === stack.at(-1);
    const judged = showValues && "value" in cell;
    const value = judged ? `${RESULTS[cell.value]}${cell.value && cell.distance ? ` in\u00a0${cell.distance}` : ""}` : "";
    const mark = cell.mark === "." ? "" : cell.mark;
    const mistake = judged && cell.mistake;
    const states = {
      judged,
      mistake,
      top: cell.top,
      winning: cell.winning,
      losing: cell.losing,
      last: last === index,
      graphed: isNamed && graphed.includes(move),
    };
    button.className = ["cell", ...Object.keys(states).filter((name) => states[name])].join(" ");
    button.style.setProperty("--opinion", cell.shade ?? 0);
    button.replaceChildren(
      element("span", "number", isNamed ? move : ""),
      element("span", `mark ${mark}`, mark),
      element("span", "opinion", cell.opinion ?? ""),
      element("span", "value", ""),
    );
    // A narrow cell hides the word "in".
    const [result, distance] = (mistake ? `✗\u00a0${value}` : value).split(" in");
    button.lastChild.append(result, ...(distance ? [" ", element("span", "in", "in"), distance] : []));
    const words = [mark || "empty", cell.opinion, value, mistake && "a mistake", cell.top && "top move"];
    const place = config.move_word === "cell" ? `Cell ${move}` : `Column ${move}, row ${stack.indexOf(index) + 1} from the bottom`;
    button.setAttribute("aria-label", `${place}: ${words.filter(Boolean).join(", ")}`);
  });
}

export const focusBoard = () => buttons.find((button) => button.tabIndex === 0).focus();

export function drawHistory(history, showValues, { losing_move, consequence }) {
  byId("history").replaceChildren(
    ...history.map(({ mark, cell, mistake }, turn) => {
      const remark = turn + 1 === losing_move ? consequence : mistake && showValues ? "mistake" : "";
      return remark ? element("li", "mistake", `${mark} ${cell} ✗ ${remark}`) : element("li", mark, `${mark} ${cell}`);
    }),
  );
}
