// Holds the open chat, and joins the parts of the page.
import * as chatList from "./chats.js";
import * as composer from "./composer.js";
import { byId, onClick } from "./dom.js";
import { Exchange } from "./exchange.js";
import { exportJson, exportMarkdown } from "./export.js";
import { showMemory } from "./memory.js";
import { messages } from "./messages.js";
import * as models from "./models.js";
import { announce, clearProblems, showProblem } from "./notices.js";
import * as settings from "./settings.js";
import * as store from "./store.js";
import * as transcript from "./transcript.js";
import { titleOf } from "./wording.js";

const otherTabs = new BroadcastChannel(store.NAME);
const deleted = new Set(); // the ids of chats that other tabs have deleted
let chats = []; // those that have a turn, the latest first
let chat = null; // the open one
let turns = [];
let exchange = null; // the one under way
let isStale = false; // another tab has changed something
let loads = 0; // only the latest counts

const emptyChat = () => ({ id: Date.now(), title: "", model: chat?.model ?? null, changed: 0 });

// A pass over the text adds nothing to a reply that has seen all of it exactly.
function mayReadAll({ question, reply: { memory } }) {
  return !question.whole && (memory?.needs_whole || memory?.folded_tokens > 0 || memory?.dropped_tokens > 0);
}

function showControls() {
  const isBusy = exchange !== null;
  const isEmpty = turns.length === 0;
  byId("send").disabled = false;
  byId("send").textContent = isBusy ? "Stop" : "Send";
  byId("cancel-edit").disabled = byId("model-menu").disabled = isBusy;
  byId("actions").hidden = isBusy || isEmpty || composer.isEditing();
  byId("read-all").hidden = isEmpty || !mayReadAll(turns.at(-1));
  composer.offerWhole(turns.some(({ question }) => question.files.length > 0));
  chatList.show(chats, { openId: chat.id, isBusy, isEmpty });
}

function showChat() {
  history.replaceState({ chat: chat.id }, ""); // a reload finds it, and each tab has its own
  models.choose(chat.model);
  transcript.show(turns);
  showMemory(turns.at(-1)?.reply.memory);
  showControls();
}

function show(opened, itsTurns) {
  loads++;
  if (opened.id !== chat?.id) transcript.rewind();
  if (opened.id !== chat?.id || itsTurns.at(-1)?.id !== turns.at(-1)?.id) composer.endEdit({ keep: true });
  chat = opened;
  turns = itsTurns;
  showChat();
}

async function open(wanted) {
  const load = ++loads;
  const loaded = await store.loadTurns(wanted.id);
  isStale ||= exchange !== null;
  if (load === loads && !exchange && loaded) show(wanted, loaded);
}

function startAnew() {
  show(emptyChat(), []);
  byId("message").focus();
}

async function catchUp() {
  const loaded = await store.loadChats();
  isStale = exchange !== null;
  if (isStale || !loaded) return;
  chats = loaded;
  const stored = chats.find(({ id }) => id === chat.id);
  if (stored) return open(stored);
  if (!deleted.has(chat.id)) return showControls();
  store.deleteChat(chat.id); // a reply that was under way has been saved since
  show(emptyChat(), []);
}

async function deleteChat({ id }) {
  chats = chats.filter((other) => other.id !== id);
  if (id === chat.id) startAnew();
  else showControls();
  await store.deleteChat(id);
  otherTabs.postMessage({ deleted: id });
}

function report(error) {
  showProblem(error.message);
  if (error.status === 401) settings.askForKey();
}

async function connect(signal) {
  await models.refresh(settings.current().key, signal);
  return models.choose(chat.model);
}

/** Asks after the turns of `earlier`, in place of any later one. Gives whether a reply began. */
async function ask(earlier, question, onBegin = () => {}) {
  const id = turns[earlier.length]?.id ?? Math.max(Date.now(), (earlier.at(-1)?.id ?? 0) + 1);
  const asked = { ...chat, title: earlier.length > 0 ? chat.title : titleOf(question), changed: Date.now() };
  clearProblems();
  announce("Reading");
  transcript.show(earlier);
  exchange = new Exchange(asked, id, question, () => {
    chat = asked;
    chats = [chat, ...chats.filter((other) => other.id !== chat.id)];
    onBegin();
    showControls();
  });
  showControls();
  try {
    const { key, system, temperature, maxTokens } = settings.current();
    const model = await connect(exchange.signal);
    asked.model = model.id;
    const usual = model.longwave.temperature === null ? settings.USUAL_TEMPERATURE : null;
    const fields = { model: model.id, temperature: temperature ?? usual, max_tokens: maxTokens };
    if (question.whole) fields.whole = true;
    await exchange.run({ ...fields, messages: messages(system, earlier, question) }, key);
  } catch (error) {
    if (!exchange.signal.aborted) report(error);
  }
  await exchange.end();

  const { turn, hasBegun, signal } = exchange;
  exchange = null;
  announce(signal.aborted ? "Stopped" : turn.reply.text);
  if (hasBegun) {
    turns = [...earlier, turn];
    otherTabs.postMessage({});
  }
  showChat();
  if (isStale) catchUp();
  return hasBegun;
}

async function send() {
  const question = exchange ? null : composer.take();
  if (!question) return;
  const earlier = composer.isEditing() ? turns.slice(0, -1) : turns;
  if (!(await ask(earlier, question, composer.accept))) composer.giveBack();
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

function listen() {
  byId("composer").addEventListener("submit", (event) => {
    event.preventDefault();
    if (exchange) exchange.stop();
    else send();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || event.isComposing) return;
    if (!document.querySelector("dialog[open], :popover-open")) exchange?.stop();
  });
  onClick("retry", () => askAgain());
  onClick("read-all", () => askAgain({ whole: true }));
  onClick("edit", () => {
    composer.edit(turns.at(-1).question);
    showControls();
  });
  onClick("cancel-edit", cancelEdit);
  onClick("export-markdown", () => exportMarkdown(chat, turns));
  onClick("export-json", () => exportJson(chat, turns, settings.current().system));
  byId("model-menu").addEventListener("change", ({ target }) => {
    chat.model = target.value;
    if (turns.length > 0) store.saveChat(chat);
  });
  chatList.start({ onNew: startAnew, onOpen: open, onDelete: deleteChat });
  otherTabs.addEventListener("message", ({ data }) => {
    if (data.deleted) deleted.add(data.deleted);
    catchUp();
  });
}

async function openFirst() {
  chats = (await store.loadChats()) ?? [];
  const first = history.state ? chats.find(({ id }) => id === history.state.chat) : chats[0];
  if (first) await open(first);
  if (!chat) show({ ...emptyChat(), model: chats[0]?.model ?? null }, []);
}

await settings.start({
  onSave() {
    clearProblems();
    connect().catch(report);
  },
});
await openFirst();
listen();
await composer.start({ onEnter: send });
connect().catch(report);
