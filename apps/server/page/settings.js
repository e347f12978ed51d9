// The settings dialog. Its fields' own values are the defaults.
import { byId } from "./dom.js";
import { loadValue, saveValue } from "./store.js";

const dialog = byId("settings");
const form = dialog.querySelector("form");
const typed = () => Object.fromEntries(new FormData(form));

let saved = typed();

export const current = () => ({
  key: saved.key.trim(),
  system: saved.system.trim(),
  temperature: Number(saved.temperature),
  maxTokens: Number(saved.maxTokens),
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
