// What outlives the page, in IndexedDB, since a file may be megabytes. If that fails, the page says so and
// goes on from memory.
import { showProblem } from "./notices.js";

/** Servers behind one proxy share an origin, and differ in their path. */
export const NAME = `longwave ${new URL(".", location).pathname}`;

// docs/formats.md gives the content of each.
const VERSION = 1;
const TABLES = ["questions", "replies", "values"];

let isOutdated = false;

const database = new Promise((resolve, reject) => {
  const opening = indexedDB.open(NAME, VERSION);
  opening.onupgradeneeded = () => TABLES.forEach((table) => opening.result.createObjectStore(table));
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

/** Oldest first; undefined if they cannot be read. */
export async function loadTurns() {
  const all = await transact("readonly", ({ questions, replies }) => [questions.getAll(), replies.getAll()]);
  if (!all) return undefined;
  const replies = new Map(all[1].result.map(({ id, reply }) => [id, reply]));
  return all[0].result.map(({ id, question }) => ({ id, question, reply: replies.get(id) }));
}

export const saveTurn = ({ id, question, reply }) =>
  transact("readwrite", ({ questions, replies }) => {
    questions.put({ id, question }, id);
    replies.put({ id, reply }, id);
  });

/** For a turn that has been saved. A reply is saved as it grows, and its question may be large. */
export const saveReply = ({ id, reply }) =>
  transact("readwrite", ({ replies }) => replies.put({ id, reply }, id));

export const deleteTurns = () =>
  transact("readwrite", ({ questions, replies }) => {
    questions.clear();
    replies.clear();
  });
