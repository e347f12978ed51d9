// The message being written, with its files. Whatever is not yet part of the chat is saved as a draft.
import { button, byId, element } from "./dom.js";
import { announce, clearProblems, showProblem } from "./notices.js";
import { readFile } from "./reader.js";
import * as settings from "./settings.js";
import { loadValue, saveValue } from "./store.js";
import { fileView } from "./transcript.js";

const field = byId("message");
const whole = byId("whole");
const opening = new Set(); // files that are still being read
let files = [];
let chatHasFiles = false;
let sent = null; // a question on its way, which comes back if it gets no reply
let setAside = null; // what was being written before an edit began

const written = () => ({ text: field.value, files });

function joined(...questions) {
  const present = questions.filter(Boolean);
  return {
    text: present.map((question) => question.text).filter(Boolean).join("\n\n"),
    files: present.flatMap((question) => question.files),
  };
}

// The files are saved apart, so that a keystroke does not write them again.
const saveText = () => saveValue("draft text", joined(setAside, sent, written()).text);

function removeButton(file) {
  return button({ ariaLabel: `Remove ${file.name}` }, "Remove", () => {
    write({ text: field.value, files: files.filter((other) => other !== file) });
    byId("attach").focus();
  });
}

function openingView({ name, size }) {
  const bar = element("progress");
  bar.setAttribute("aria-label", `Opening ${name}`);
  return fileView({ name, bytes: size }, bar);
}

function showWhole() {
  whole.parentNode.hidden = !chatHasFiles && files.length === 0 && !whole.checked;
}

function showFiles() {
  showWhole();
  const ready = files.map((file) => fileView(file, removeButton(file)));
  byId("attached").replaceChildren(...ready, ...[...opening].map(openingView));
}

function write(question) {
  if (field.value !== question.text) field.value = question.text;
  files = question.files;
  byId("editing").hidden = !setAside;
  showFiles();
  saveText();
  saveValue("draft files", joined(setAside, sent, written()).files);
}

async function attach(chosen) {
  clearProblems();
  chosen.forEach((file) => opening.add(file));
  showFiles();
  for (const file of chosen) {
    try {
      const read = await readFile(file, settings.current());
      files = [...files, read];
      announce(`Added ${file.name}`);
    } catch (error) {
      const isNamed = error.message.startsWith(`${file.name}:`);
      showProblem(isNamed ? error.message : `${file.name}: ${error.message}`);
      if (error.status === 401) settings.askForKey();
    }
    opening.delete(file);
    write(written());
  }
}

/** A question can be put to all of the text once there is a file, in the chat or in the message. */
export function offerWhole(hasFiles) {
  chatHasFiles = hasFiles;
  showWhole();
}

export const isEditing = () => setAside !== null;

/** Takes the question out to be sent, if there is one. `accept` or `giveBack` must follow. */
export function take() {
  if (opening.size > 0 || (field.value.trim() === "" && files.length === 0)) return null;
  sent = { text: field.value.trim() && field.value, files, ...(whole.checked && { whole: true }) };
  whole.checked = false; // it is slow, so it holds for one question
  write(joined());
  return sent;
}

/** The question that was taken is now part of the chat. */
export function accept() {
  const rest = joined(setAside, written());
  sent = setAside = null;
  write(rest);
}

export function giveBack() {
  const all = joined(sent, written());
  whole.checked = Boolean(sent.whole);
  sent = null;
  write(all);
}

export function edit(question) {
  setAside = written();
  whole.checked = Boolean(question.whole);
  write(question);
  field.focus();
}

/** Ends an edit. The edited text is dropped, unless `keep` is set. */
export function endEdit({ keep }) {
  if (!setAside) return;
  const rest = joined(setAside, keep && written());
  setAside = null;
  whole.checked &&= keep;
  write(rest);
}

function listenForFiles() {
  const picker = byId("picker");
  byId("attach").addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    attach([...picker.files]);
    picker.value = ""; // so that the same file can be picked again
  });

  const drop = byId("drop");
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  for (const type of ["dragenter", "dragover"]) {
    document.addEventListener(type, (event) => {
      if (!hasFiles(event)) return;
      event.preventDefault();
      drop.hidden = false;
    });
  }
  drop.addEventListener("dragleave", () => (drop.hidden = true));
  document.addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    drop.hidden = true;
    attach([...event.dataTransfer.files]);
  });
}

export async function start({ onEnter }) {
  field.value = (await loadValue("draft text")) ?? "";
  files = (await loadValue("draft files")) ?? [];
  showFiles();
  listenForFiles();

  // A phone's keyboard has no Shift+Enter, and covers the page when it opens.
  const isTouch = matchMedia("(pointer: coarse)");
  field.addEventListener("input", saveText);
  field.addEventListener("keydown", (event) => {
    // Safari ends a composition before its Enter arrives, but gives that key the code 229.
    const isComposing = event.isComposing || event.keyCode === 229;
    if (event.key !== "Enter" || event.shiftKey || isComposing || isTouch.matches) return;
    event.preventDefault();
    onEnter();
  });
  field.disabled = false;
  if (!isTouch.matches) field.focus();
}
