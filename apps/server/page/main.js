// Holds the chat, and joins the parts of the page.
import { describeModel } from "./api.js";
import * as composer from "./composer.js";
import { byId } from "./dom.js";
import { Exchange } from "./exchange.js";
import { showMemory } from "./memory.js";
import { messages } from "./messages.js";
import { announce, clearProblems, showProblem } from "./notices.js";
import * as settings from "./settings.js";
import * as store from "./store.js";
import * as transcript from "./transcript.js";

const otherTabs = new BroadcastChannel(store.NAME);
let turns = [];
let exchange = null; // the one under way
let isStale = false; // another tab has changed the chat

function showControls() {
  byId("send").disabled = false;
  byId("send").textContent = exchange ? "Stop" : "Send";
  byId("new-chat").disabled = exchange !== null || turns.length === 0;
  byId("cancel-edit").disabled = exchange !== null;
  byId("actions").hidden = exchange !== null || turns.length === 0 || composer.isEditing();
  byId("read-all").hidden = !turns.at(-1)?.reply.memory?.needs_whole;
}

function showChat() {
  transcript.show(turns);
  showMemory(turns.at(-1)?.reply.memory);
  showControls();
}

async function loadChat() {
  const loaded = await store.loadTurns();
  isStale = exchange !== null;
  if (isStale) return;
  turns = loaded ?? turns;
  composer.endEdit({ keep: true }); // its message may no longer be the last
  showChat();
}

function report(error) {
  showProblem(error.message);
  if (error.status === 401) settings.askForKey();
}

// Asked each time, since the server may have been started again with another model.
async function connect(signal) {
  const model = await describeModel(settings.current().key, signal);
  byId("model").textContent = model.id.split("/").findLast(Boolean);
  byId("model").title = model.id;
  return model;
}

/** Asks after the turns of `history`, in place of any later one. Gives whether a reply began. */
async function ask(history, question, onBegin = () => {}) {
  const id = turns[history.length]?.id ?? Math.max(Date.now(), (history.at(-1)?.id ?? 0) + 1);
  clearProblems();
  announce("Reading");
  transcript.show(history);
  exchange = new Exchange(id, question, onBegin);
  showControls();
  try {
    const { key, system, temperature, maxTokens } = settings.current();
    const model = await connect(exchange.signal);
    const usual = model.longwave.temperature === null ? settings.USUAL_TEMPERATURE : null;
    const fields = { model: model.id, temperature: temperature ?? usual, max_tokens: maxTokens };
    if (question.whole) fields.whole = true;
    await exchange.run({ ...fields, messages: messages(system, history, question) }, key);
  } catch (error) {
    if (!exchange.signal.aborted) report(error);
  }
  await exchange.end();

  const { turn, hasBegun, signal } = exchange;
  exchange = null;
  announce(signal.aborted ? "Stopped" : turn.reply.text);
  if (hasBegun) {
    turns = [...history, turn];
    otherTabs.postMessage("changed");
  }
  showChat();
  if (isStale) loadChat();
  return hasBegun;
}

async function send() {
  const question = exchange ? null : composer.take();
  if (!question) return;
  const history = composer.isEditing() ? turns.slice(0, -1) : turns;
  if (!(await ask(history, question, composer.accept))) composer.giveBack();
}

function askAgain(changes) {
  byId("send").focus(); // the button that was pressed is about to be hidden
  ask(turns.slice(0, -1), { ...turns.at(-1).question, ...changes });
}

function cancelEdit() {
  composer.endEdit({ keep: false });
  showControls();
  byId("message").focus();
}

async function deleteChat() {
  byId("confirm").close();
  turns = [];
  composer.endEdit({ keep: true });
  showChat();
  byId("message").focus();
  await store.deleteTurns();
  otherTabs.postMessage("changed");
}

function listen() {
  const onClick = (id, act) => byId(id).addEventListener("click", act);
  byId("composer").addEventListener("submit", (event) => {
    event.preventDefault();
    if (exchange) exchange.stop();
    else send();
  });
  document.addEventListener("keydown", (event) => {
    const isForOthers = event.isComposing || document.querySelector("dialog[open]");
    if (event.key === "Escape" && !isForOthers) exchange?.stop();
  });
  onClick("retry", () => askAgain());
  onClick("read-all", () => askAgain({ whole: true }));
  onClick("edit", () => {
    composer.edit(turns.at(-1).question);
    showControls();
  });
  onClick("cancel-edit", cancelEdit);
  onClick("new-chat", () => byId("confirm").showModal());
  onClick("keep-chat", () => byId("confirm").close());
  onClick("delete-chat", deleteChat);
  otherTabs.addEventListener("message", loadChat);
}

listen();
await settings.start({
  onSave() {
    clearProblems();
    connect().catch(report);
  },
});
await loadChat();
await composer.start({ onEnter: send });
connect().catch(report);
