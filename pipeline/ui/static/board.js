// Draws the cells that the server describes, and turns clicks and keys into cell numbers.
import { byId, cellColour, element } from "./dom.js";

const RESULTS = { 1: "win", 0: "draw", "-1": "loss" };
const buttons = [];

export function buildBoard({ rows, columns }, onPick) {
  for (let index = 0; index < rows * columns; index++) {
    const button = element("button", "cell");
    button.tabIndex = index ? -1 : 0;
    button.style.setProperty("--colour", cellColour(index + 1));
    button.addEventListener("click", () => onPick(index + 1));
    button.addEventListener("focus", () => {
      for (const other of buttons) other.tabIndex = other === button ? 0 : -1;
    });
    button.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
      if (step) {
        event.preventDefault();
        buttons[index + step]?.focus();
      } else if (/^[1-9]$/.test(event.key) && buttons.length <= 9 && !event.ctrlKey && !event.altKey && !event.metaKey) {
        buttons[event.key - 1]?.click();
      }
    });
    buttons.push(button);
  }
  byId("board").append(...buttons);
}

export function drawBoard(cells, { showValues = false, last = null, graphed = [] } = {}) {
  cells.forEach((cell, index) => {
    const button = buttons[index];
    const judged = showValues && "value" in cell;
    const value = judged ? `${RESULTS[cell.value]}${cell.value ? ` in ${cell.distance}` : ""}` : "";
    const mark = cell.mark === "." ? "" : cell.mark;
    const mistake = judged && cell.mistake;
    const states = {
      judged,
      mistake,
      top: cell.top,
      winning: cell.winning,
      last: last === index + 1,
      graphed: graphed.includes(index + 1),
    };
    button.className = ["cell", ...Object.keys(states).filter((name) => states[name])].join(" ");
    button.style.setProperty("--opinion", cell.shade ?? 0);
    button.replaceChildren(
      element("span", "number", index + 1),
      element("span", `mark ${mark}`, mark),
      element("span", "opinion", cell.opinion ?? ""),
      element("span", "value", mistake ? `✗ ${value}` : value),
    );
    const words = [mark || "empty", cell.opinion, value, mistake && "a mistake", cell.top && "top move"];
    button.setAttribute("aria-label", `Cell ${index + 1}: ${words.filter(Boolean).join(", ")}`);
  });
}

export const focusBoard = () => buttons.find((button) => button.tabIndex === 0).focus();

export function drawHistory(history, showValues, losingMove) {
  byId("history").replaceChildren(
    ...history.map(({ mark, cell, mistake }, turn) => {
      const remark = turn + 1 === losingMove ? "the move that lost" : mistake && showValues ? "mistake" : "";
      return remark ? element("li", "mistake", `${mark} ${cell} ✗ ${remark}`) : element("li", mark, `${mark} ${cell}`);
    }),
  );
}
