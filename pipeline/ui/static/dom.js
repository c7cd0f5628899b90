export const byId = (id) => document.getElementById(id);

// Text goes in as text, never as markup: players' names come from the command line.
export function element(tag, className = "", text = "") {
  const node = document.createElement(tag);
  node.className = className;
  node.textContent = text;
  return node;
}

// Steps of the golden angle keep neighbouring cells far apart in hue.
export const cellColour = (cell) => `hsl(${(cell * 137.5) % 360} 65% ${cell % 2 ? 42 : 56}%)`;

export async function ask(route, body) {
  const options = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`api/${route}`, options).catch(() => {
    throw new Error("The server does not answer. Start `ttt serve` again.");
  });
  const answer = await response.json().catch(() => ({ detail: response.statusText }));
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}
