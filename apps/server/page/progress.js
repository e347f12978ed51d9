// The bar that runs until a reply begins.
import { byId } from "./dom.js";
import { count, duration, number } from "./wording.js";

// A speed means little until it has been watched this long.
const SETTLING_MS = 2000;

let first = null; // when the present phase was first seen, and how far it was

function show(words, fraction) {
  byId("progress").hidden = false;
  byId("progress-words").textContent = words;
  if (fraction === undefined) byId("progress-bar").removeAttribute("value");
  else byId("progress-bar").value = fraction;
}

// Goes by the tokens that are `left` for the model, since skimming takes next to no time.
function showWork(phase, words, left, done) {
  if (first?.phase !== phase) first = { phase, time: performance.now(), left, done };
  const elapsed = performance.now() - first.time;
  const watched = first.left - left;
  const isSettled = elapsed >= SETTLING_MS && watched > 0 && left > 0;
  const time = isSettled ? `, about ${duration(((elapsed / 1000) * left) / watched)} left` : "";
  show(words + time, 1 - left / Math.max(1, first.done + first.left));
}

export function start() {
  first = null;
  show("Sending");
}

export function update(progress) {
  const { phase, read_tokens: read, prompt_tokens: prompt, reused_tokens: reused } = progress;
  const part = (done, total) => `${number(done)} of ${count(total, "token")}`;
  if (phase === "queued") {
    show("Waiting for the server");
  } else if (phase === "reading_all") {
    showWork(phase, `Reading it all: ${part(read, prompt)}`, prompt - read, read);
  } else if (phase === "reading" && prompt > reused) {
    const done = Math.max(0, read - reused - progress.skimmed_tokens);
    const verb = progress.skimmed_tokens > 0 ? "Read or skimmed" : "Read";
    showWork(phase, `${verb} ${part(read - reused, prompt - reused)}`, progress.unread_tokens, done);
  } else {
    show("Answering");
  }
}

export function hide() {
  byId("progress").hidden = true;
}
