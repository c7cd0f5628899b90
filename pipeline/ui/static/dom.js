export const byId = (id) => document.getElementById(id);

// Text goes in as text, never as markup: players' names come from the command line and the address.
export function element(tag, className = "", text = "") {
  const node = document.createElement(tag);
  node.className = className;
  node.textContent = text;
  return node;
}

// Only on a change, so that a screen reader does not repeat a live region.
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

// Steps of the golden angle keep neighbouring cells far apart in hue.
export const cellColour = (cell) => `hsl(${(cell * 137.5) % 360} 65% ${cell % 2 ? 42 : 56}%)`;
