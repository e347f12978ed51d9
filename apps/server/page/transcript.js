// Shows the turns of the chat.
import { copyButton } from "./clipboard.js";
import { button, byId, element } from "./dom.js";
import { grow, markdownView } from "./markdown.js";
import { citation, fileName, isTurn } from "./sources.js";
import { openPassage } from "./viewer.js";
import { count, number, shortName, size } from "./wording.js";

// A chat of weeks, or a pasted book, would make the page slow.
const TURNS_AT_A_TIME = 50;
const QUESTION_CHARACTERS = 2000;
const NEAR_END_PIXELS = 40;

const ENDINGS = {
  length: "Cut at the reply length, which Settings can raise",
  stopped: "Stopped",
  interrupted: "Cut off before its end",
};

const LOOKUPS = {
  empty: "No passage matched this question.",
  whole: "Answered from notes on all of the text.",
};
const NEEDS_WHOLE = "This seems to ask about all of the text, and the model has seen only parts of it.";

const scroller = byId("scroller");
const views = new WeakMap();
let turns = [];
let limit = TURNS_AT_A_TIME;
let following = true; // the view keeps to the end, unless the user has scrolled away
let last = { top: 0, height: 0 }; // of the view, when it was last moved

function noteView() {
  last = { top: scroller.scrollTop, height: scroller.clientHeight };
}

// Called at once when turns change, or the move that their removal causes would be taken for the user's.
function follow() {
  if (!following) return;
  scroller.scrollTop = scroller.scrollHeight;
  noteView();
}

const textView = (text, tag = "p") => element(tag, { className: "text", dir: "auto" }, text);
const heading = (words) => element("h2", { className: "unseen" }, words);

/** A file's name and size, never its text. `extra` goes after them. */
export function fileView({ name, bytes, note }, extra) {
  const facts = element("p", { className: "hint" }, size(bytes), note ? `; ${note}` : null);
  const about = element("div", {}, element("p", { className: "name" }, element("bdi", {}, name)), facts);
  return element("li", {}, about, extra);
}

function clippedView(text) {
  if (text.length <= QUESTION_CHARACTERS) return [textView(text)];
  const view = textView(`${text.slice(0, QUESTION_CHARACTERS)}…`);
  const more = button({}, `Show all ${count(text.length, "character")}`, () => {
    following = false;
    view.textContent = text;
    more.remove();
    scroller.focus();
  });
  return [view, more];
}

function questionView({ text, files }) {
  const view = element("div", { className: "question" }, heading("You"));
  const items = files.map((file) => fileView(file));
  if (items.length > 0) view.append(element("ul", { className: "files" }, ...items));
  if (text) view.append(...clippedView(text));
  return view;
}

function passageView(passage, turn) {
  const open = () => openPassage(passage, turns.slice(0, turns.indexOf(turn) + 1));
  const link = button({ title: "Open at this passage", ariaHasPopup: "dialog" }, citation(passage), open);
  const title = passage.heading?.replace(/^#+ /gm, "");
  const above = title ? element("p", { className: "text heading", dir: "auto" }, title) : null;
  const quote = textView(passage.text.trim(), "blockquote");
  return element("figure", {}, element("figcaption", {}, link), above, quote);
}

function passagesView(passages, turn) {
  const names = new Set(passages.map(({ source }) => (isTurn(source) ? "this chat" : fileName(source))));
  const words = `${count(passages.length, "passage")} from ${[...names].join(", ")}`;
  const summary = element("summary", {}, words);
  summary.addEventListener("click", () => (following = false));
  return element("details", {}, summary, ...passages.map((passage) => passageView(passage, turn)));
}

function reasoningView(text) {
  const summary = element("summary", {}, "Thinking");
  summary.addEventListener("click", () => (following = false));
  return element("details", { className: "reasoning" }, summary, textView(text, "blockquote"));
}

function facts({ finish, usage, memory, model }) {
  const read = usage && `Read ${count(usage.prompt_tokens - memory.reused_tokens, "token")}`;
  const reused = usage && memory.reused_tokens > 0 && `reused ${number(memory.reused_tokens)}`;
  const wrote = usage && `wrote ${number(usage.completion_tokens)}`;
  const hasLooped = memory?.warning?.includes("into a loop"); // the warning says so
  const work = [read, reused, wrote].filter(Boolean).join(", ");
  const author = usage && model && shortName(model);
  return [!hasLooped && ENDINGS[finish], work, author].filter(Boolean).join(" · ");
}

function replyView(turn, isLive) {
  const { reply } = turn;
  const view = element("div", { className: "reply" }, heading("Longwave"), markdownView(reply.text));
  if (reply.reasoning) view.firstChild.after(reasoningView(reply.reasoning));
  if (isLive) return view;
  const { recalled, lookup, needs_whole: needsWhole, warning } = reply.memory ?? {};
  if (recalled?.length) view.append(passagesView(recalled, turn));
  if (LOOKUPS[lookup]) view.append(element("p", { className: "hint lookup" }, LOOKUPS[lookup]));
  if (needsWhole) view.append(element("p", { className: "hint needs-whole" }, NEEDS_WHOLE));
  if (warning) view.append(element("p", { className: "warning" }, warning));
  const about = element("p", { className: "hint facts" }, facts(reply));
  const copy = reply.text ? copyButton(reply.text, "Copy the reply") : null;
  view.append(element("div", { className: "foot" }, copy, about));
  return view;
}

const turnView = (turn, isLive) =>
  element("article", {}, questionView(turn.question), replyView(turn, isLive));

// Kept, so that passages stay open.
function keptView(turn) {
  if (!views.has(turn)) views.set(turn, turnView(turn, false));
  return views.get(turn);
}

/** For another chat, which opens at its end. */
export function rewind() {
  limit = TURNS_AT_A_TIME;
  following = true;
}

/** Shows finished turns. */
export function show(finished) {
  turns = finished;
  byId("welcome").hidden = turns.length > 0;
  byId("earlier").hidden = turns.length <= limit;
  byId("turns").replaceChildren(...turns.slice(-limit).map(keptView));
  follow();
}

/** Adds a turn whose reply is to come, until the next `show`. Gives functions that add to that reply. */
export function showLive(turn) {
  const view = turnView(turn, true);
  const text = view.querySelector(".markdown");
  byId("welcome").hidden = true;
  byId("turns").append(view);
  following = true;
  follow();
  return {
    addText: grow(text),
    addReasoning(piece) {
      if (!view.querySelector(".reasoning")) text.before(reasoningView(""));
      view.querySelector(".reasoning blockquote").firstChild.appendData(piece);
    },
  };
}

byId("earlier").addEventListener("click", () => {
  const fromEnd = scroller.scrollHeight - scroller.scrollTop;
  following = false;
  byId("turns").prepend(...turns.slice(-limit - TURNS_AT_A_TIME, -limit).map(keptView));
  limit += TURNS_AT_A_TIME;
  byId("earlier").hidden = turns.length <= limit;
  scroller.scrollTop = scroller.scrollHeight - fromEnd;
  scroller.focus();
});

// Growth also leaves the view short of the end, but only the user moves it up while it keeps its height.
scroller.addEventListener("scroll", () => {
  const nearEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END_PIXELS;
  const movedUp = scroller.scrollTop < last.top && scroller.clientHeight === last.height;
  if (nearEnd || movedUp) following = nearEnd;
  noteView();
});

const resizes = new ResizeObserver(follow);
resizes.observe(scroller);
resizes.observe(scroller.firstElementChild);
