// The bar that runs until a reply begins.
import { byId } from "./dom.js";
import { count, duration, number } from "./wording.js";

// A speed means little until it has been watched this long.
const SETTLING_MS = 2000;

let first = null; // when reading was first seen, and how far it was

function show(words, fraction) {
  byId("progress").hidden = false;
  byId("progress-words").textContent = words;
  if (fraction === undefined) byId("progress-bar").removeAttribute("value");
  else byId("progress-bar").value = fraction;
}

function timeLeft(done, total) {
  first ??= { time: performance.now(), done };
  const elapsed = performance.now() - first.time;
  if (elapsed < SETTLING_MS || done <= first.done || done === total) return "";
  return `, about ${duration(((elapsed / 1000) * (total - done)) / (done - first.done))} left`;
}

export function start() {
  first = null;
  show("Sending");
}

export function update({ phase, read_tokens: read, prompt_tokens: prompt, reused_tokens: reused }) {
  const [done, total] = [read - reused, prompt - reused];
  if (phase === "queued") show("Waiting for the server");
  else if (phase !== "reading" || total <= 0) show("Answering");
  else show(`Read ${number(done)} of ${count(total, "token")}${timeLeft(done, total)}`, done / total);
}

export function hide() {
  byId("progress").hidden = true;
}
