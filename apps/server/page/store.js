// What outlives the page, in IndexedDB, since a file may be megabytes. If that fails, the page says so and
// goes on from memory.
import { showProblem } from "./notices.js";
import { titleOf } from "./wording.js";

/** Servers behind one proxy share an origin, and differ in their path. */
export const NAME = `longwave ${new URL(".", location).pathname}`;

// docs/formats.md gives the content of each.
const VERSION = 2;
const TABLES = ["chats", "questions", "replies", "values"];

let isOutdated = false;

// Version 1 had one chat, so a turn's id was its whole key. If any step fails, the browser undoes them all.
function adoptTurns(transaction) {
  const oldKeys = IDBKeyRange.upperBound(Infinity); // an array is above every number
  transaction.objectStore("questions").getAllKeys(oldKeys).onsuccess = ({ target: { result: ids } }) => {
    if (ids.length === 0) return;
    const chat = { id: ids[0], title: "", model: null, changed: ids.at(-1) };
    for (const table of ["questions", "replies"].map((name) => transaction.objectStore(name))) {
      table.openCursor(oldKeys).onsuccess = ({ target: { result: cursor } }) => {
        if (!cursor) return;
        const { key, value } = cursor;
        if (value.question && key === chat.id) {
          transaction.objectStore("chats").put({ ...chat, title: titleOf(value.question) }, chat.id);
        }
        table.put(value, [chat.id, key]);
        cursor.delete();
        cursor.continue();
      };
    }
  };
}

const database = new Promise((resolve, reject) => {
  const opening = indexedDB.open(NAME, VERSION);
  opening.onupgradeneeded = ({ oldVersion }) => {
    const missing = TABLES.filter((table) => !opening.result.objectStoreNames.contains(table));
    missing.forEach((table) => opening.result.createObjectStore(table));
    if (oldVersion === 1) adoptTurns(opening.transaction);
  };
  opening.onsuccess = () => {
    // A tab that stayed open would keep a newer page from upgrading the database.
    opening.result.onversionchange = ({ newVersion }) => {
      isOutdated = newVersion !== null;
      opening.result.close();
    };
    resolve(opening.result);
  };
  opening.onerror = () => reject(opening.error);
});

// `work` gets the tables by name. What it returns is passed on once all that it asked for is done.
async function transact(mode, work) {
  try {
    const transaction = (await database).transaction(TABLES, mode);
    const result = work(Object.fromEntries(TABLES.map((table) => [table, transaction.objectStore(table)])));
    // So that a write outlasts a closing tab. A read that is committed ends before a large value has arrived.
    if (mode === "readwrite") transaction.commit();
    return await new Promise((resolve, reject) => {
      transaction.oncomplete = () => resolve(result);
      transaction.onabort = () => reject(transaction.error);
    });
  } catch (error) {
    showProblem(
      isOutdated || error.name === "VersionError"
        ? "The saved chat belongs to a newer Longwave, so this page leaves it alone, and keeps nothing."
        : `This browser cannot keep the chat (${error.name}), so a reload may lose it.`,
    );
    return undefined;
  }
}

export const loadValue = async (name) =>
  (await transact("readonly", ({ values }) => values.get(name)))?.result;

export const saveValue = (name, value) => transact("readwrite", ({ values }) => values.put(value, name));

const turnsOf = (chatId) => IDBKeyRange.bound([chatId], [chatId, Infinity]);

/** The latest first; undefined if they cannot be read. */
export const loadChats = async () =>
  (await transact("readonly", ({ chats }) => chats.getAll()))?.result.sort((a, b) => b.changed - a.changed);

export const saveChat = (chat) => transact("readwrite", ({ chats }) => chats.put(chat, chat.id));

// The turns that could not be saved, by the ids of their chats and then by their own.
const unsaved = new Map();
const unsavedOf = (chatId) => unsaved.get(chatId) ?? unsaved.set(chatId, new Map()).get(chatId);

/** Oldest first; undefined if they cannot be read. */
export async function loadTurns(chatId) {
  const all = await transact("readonly", ({ questions, replies }) =>
    [questions, replies].map((table) => table.getAll(turnsOf(chatId))),
  );
  if (!all) return undefined;
  const replies = new Map(all[1].result.map(({ id, reply }) => [id, reply]));
  const stored = all[0].result.map(({ id, question }) => [id, { id, question, reply: replies.get(id) }]);
  return [...new Map([...stored, ...unsavedOf(chatId)]).values()].sort((a, b) => a.id - b.id);
}

async function putTurn(chat, turn) {
  const { id, question, reply } = turn;
  const isSaved = await transact("readwrite", ({ chats, questions, replies }) => {
    chats.put(chat, chat.id);
    questions.put({ id, question }, [chat.id, id]);
    return replies.put({ id, reply }, [chat.id, id]);
  });
  if (isSaved) unsavedOf(chat.id).delete(id);
  else unsavedOf(chat.id).set(id, turn);
}

/** The chat's turns that failed are tried again, so that each failure is told until it is mended. */
export function saveTurn(chat, turn) {
  const turns = new Map(unsavedOf(chat.id)).set(turn.id, turn);
  return Promise.all([...turns.values()].map((each) => putTurn(chat, each)));
}

/** A reply is saved as it grows, and its question may be large. An older question must not get it. */
export async function saveReply(chat, { id, reply }) {
  if (unsavedOf(chat.id).has(id)) return;
  await transact("readwrite", ({ replies }) => replies.put({ id, reply }, [chat.id, id]));
}

export function deleteChat(id) {
  unsaved.delete(id);
  return transact("readwrite", ({ chats, questions, replies }) => {
    chats.delete(id);
    questions.delete(turnsOf(id));
    replies.delete(turnsOf(id));
  });
}
