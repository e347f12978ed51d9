// The settings dialog. Its fields' own values are the defaults.
import { byId } from "./dom.js";
import { loadValue, saveValue } from "./store.js";

const dialog = byId("settings");
const form = dialog.querySelector("form");
const typed = () => Object.fromEntries(new FormData(form));

const numberOrNull = (text) => (text === "" ? null : Number(text));

let saved = typed();

/** For a model that has none of its own. The API's default of 1 makes a small model wander. */
export const USUAL_TEMPERATURE = 0.3;

export const current = () => ({
  key: saved.key.trim(),
  system: saved.system.trim(),
  temperature: numberOrNull(saved.temperature),
  maxTokens: numberOrNull(saved.maxTokens),
  encoding: saved.encoding.trim(),
});

function open() {
  if (dialog.open) return;
  for (const name of Object.keys(typed())) form.elements[name].value = saved[name];
  dialog.showModal();
}

/** The key's field is shown only once a server has wanted one. */
export function askForKey() {
  byId("key-field").hidden = false;
  byId("key-refused").hidden = !saved.key;
  open();
  byId("key").focus();
  byId("key").select();
}

export async function start({ onSave }) {
  saved = { ...saved, ...(await loadValue("settings")) };
  byId("key-field").hidden = !saved.key;
  byId("open-settings").addEventListener("click", open);
  byId("cancel-settings").addEventListener("click", () => dialog.close());
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    saved = { ...saved, ...typed() }; // a later release may have added some
    saveValue("settings", saved);
    byId("key-refused").hidden = true;
    dialog.close();
    onSave();
  });
}
