// One question and its reply, from the request to the saved turn.
import { complete } from "./api.js";
import { showMemory } from "./memory.js";
import * as progress from "./progress.js";
import { saveReply, saveTurn } from "./store.js";
import { showLive } from "./transcript.js";

const SAVE_EVERY_MS = 1000;

/**
 * A turn joins the chat when its reply begins. So a request that fails before then changes nothing, and the
 * history never has two questions in a row, which some chat templates refuse.
 */
export class Exchange {
  hasBegun = false;
  #stopper = new AbortController();
  #savedAt = 0;
  #chat;
  #onBegin;
  #live;

  constructor(chat, id, question, onBegin) {
    // This is what a reload finds, if it comes before the end.
    const reply = { text: "", finish: "interrupted", memory: null, usage: null };
    this.turn = { id, question, reply };
    this.#chat = chat;
    this.#onBegin = onBegin;
    this.#live = showLive(this.turn);
    progress.start();
  }

  get signal() {
    return this.#stopper.signal;
  }

  stop() {
    if (this.turn.reply.finish === "interrupted") this.turn.reply.finish = "stopped";
    this.#stopper.abort();
  }

  async run(fields, key) {
    this.turn.reply.model = fields.model;
    for await (const event of complete(fields, key, this.signal)) this.#take(event);
  }

  async end() {
    progress.hide();
    if (this.hasBegun) await saveReply(this.#chat, this.turn);
  }

  #take({ progress: counts, reasoning, text, finish, memory, usage }) {
    const { reply } = this.turn;
    if (counts && !this.hasBegun) progress.update(counts);
    if (memory || (counts && counts.phase !== "queued")) {
      reply.memory = memory ?? counts;
      showMemory(reply.memory);
    }
    if (finish) reply.finish = finish;
    if (usage) reply.usage = usage;
    if (reasoning) {
      reply.reasoning = (reply.reasoning ?? "") + reasoning;
      this.#live.addReasoning(reasoning);
    }
    if (text) {
      reply.text += text;
      this.#live.addText(text);
    }
    if (reasoning || text || finish) this.#keep();
  }

  #keep() {
    if (!this.hasBegun) {
      this.hasBegun = true;
      progress.hide();
      saveTurn(this.#chat, this.turn);
      this.#onBegin();
    } else if (performance.now() - this.#savedAt > SAVE_EVERY_MS) {
      this.#savedAt = performance.now();
      saveReply(this.#chat, this.turn);
    }
  }
}
