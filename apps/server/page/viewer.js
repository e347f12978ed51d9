// The dialog that shows a passage in the midst of its text.
import { byId, element, onClick } from "./dom.js";
import { citation, fileName, locate } from "./sources.js";

// All of a book would make the page slow.
const CHARACTERS_AT_A_TIME = 6000;

const dialog = byId("viewer");
const scroller = byId("viewer-scroller");
const body = byId("viewer-text");
let shown = null; // {file, start, end}

// The start of a line, if one is near, and otherwise of a character.
function edge(text, wanted) {
  if (wanted <= 0 || wanted >= text.length) return Math.max(0, Math.min(wanted, text.length));
  const line = text.slice(wanted, wanted + CHARACTERS_AT_A_TIME / 2).indexOf("\n");
  if (line >= 0) return wanted + line + 1;
  return text.codePointAt(wanted - 1) > 0xffff ? wanted + 1 : wanted;
}

/** The text from `start` to `end`, with a label where a page or a section starts. */
function pieces({ name, text, places = [] }, start, end, view = (piece) => piece) {
  const made = [];
  for (const place of places) {
    if (place.start < start || place.start >= end || place.source === name) continue;
    const label = place.source.slice(`${name}, `.length);
    if (place.start > start) made.push(view(text.slice(start, place.start)));
    made.push(element("span", { className: "place" }, label));
    start = place.start;
  }
  return [...made, view(text.slice(start, end))];
}

function showButtons() {
  byId("viewer-earlier").hidden = shown.start === 0;
  byId("viewer-later").hidden = shown.end === shown.file.text.length;
}

function addEarlier() {
  const start = edge(shown.file.text, shown.start - CHARACTERS_AT_A_TIME);
  const fromEnd = scroller.scrollHeight - scroller.scrollTop;
  body.prepend(...pieces(shown.file, start, shown.start));
  shown.start = start;
  showButtons();
  scroller.scrollTop = scroller.scrollHeight - fromEnd;
  scroller.focus();
}

function addLater() {
  const end = edge(shown.file.text, shown.end + CHARACTERS_AT_A_TIME);
  body.append(...pieces(shown.file, shown.end, end));
  shown.end = end;
  showButtons();
  scroller.focus();
}

/** `turns` are those that the passage may be from. */
export function openPassage(passage, turns) {
  const alone = { name: fileName(passage.source), text: passage.text };
  shown = locate(passage, turns) ?? { file: alone, start: 0, end: alone.text.length };
  byId("viewer-title").textContent = citation(passage);
  body.replaceChildren(...pieces(shown.file, shown.start, shown.end, (piece) => element("mark", {}, piece)));
  dialog.showModal();
  addEarlier();
  addLater();
  scroller.scrollTop = body.querySelector("mark").offsetTop - scroller.clientHeight / 5;
}

onClick("viewer-earlier", addEarlier);
onClick("viewer-later", addLater);
onClick("close-viewer", () => dialog.close());
