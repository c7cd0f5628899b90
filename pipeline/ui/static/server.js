// Requests to the server, which judges every board and keeps no game.

export class Unreachable extends Error {}
export class Restarted extends Error {}

// `config` names the server that this page was made for, whose list gives a player's number its meaning.
export async function ask(route, body, config) {
  const options = body && {
    method: "POST",
    headers: { "Content-Type": "application/json", "X-Server": config.server },
    body: JSON.stringify(body),
  };
  const lost = () => {
    throw new Unreachable("The server does not answer. Try again, or start `ttt serve` again if it has stopped.");
  };
  const response = await fetch(`api/${route}`, options).catch(lost);
  if (response.status >= 500) lost();
  const answer = await response.json().catch(lost);
  if (!response.ok) throw new (response.status === 409 ? Restarted : Error)(answer.detail);
  return answer;
}
