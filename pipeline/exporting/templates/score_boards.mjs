// Answers each line of boards on standard input with a line of the given module's scores.
import { createInterface } from "node:readline";

const { scores } = await import(process.argv[2]);
for await (const line of createInterface({ input: process.stdin })) {
  const rows = JSON.parse(line).map((board) => scores(board).map((score) => (score === -Infinity ? 0 : score)));
  console.log(JSON.stringify(rows));
}
