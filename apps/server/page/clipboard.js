// Buttons that copy.
import { button } from "./dom.js";
import { announce, showProblem } from "./notices.js";

const CONFIRMING_MS = 1500;

// A page that comes by plain HTTP from another machine has no navigator.clipboard.
function copyByCommand(text) {
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  return isCopied;
}

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return copyByCommand(text);
  }
}

export function copyButton(text, label) {
  const made = button({ className: "copy", ariaLabel: label }, "Copy", async () => {
    if (!(await copy(text))) return showProblem("This browser does not let the page copy.");
    made.textContent = "Copied";
    announce("Copied");
    setTimeout(() => (made.textContent = "Copy"), CONFIRMING_MS);
  });
  return made;
}
