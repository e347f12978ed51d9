// Tells the user of problems, and a screen reader of what others can see.
import { byId } from "./dom.js";

export function announce(words) {
  byId("announcer").textContent = words;
}

/** Adds to the problems shown, until `clearProblems`. */
export function showProblem(words) {
  const shown = byId("problem-words");
  byId("problem").hidden = false;
  if (!shown.textContent.includes(words)) shown.append(shown.textContent ? `\n${words}` : words);
}

export function clearProblems() {
  byId("problem").hidden = true;
  byId("problem-words").textContent = "";
}

byId("dismiss").addEventListener("click", () => {
  clearProblems();
  byId("message").focus();
});
