// Markdown as elements. marked only parses it: the elements are made here, so raw HTML stays text.
import { copyButton } from "./clipboard.js";
import { element } from "./dom.js";

// Some texts take marked a time that grows with the square of their length. They are shown as they are.
const MOST_PARSING_MS = 2000;
// While a reply grows, drawing it gets at most one part in so many of the time.
const REST_FACTOR = 8;
const LEAST_REST_MS = 30;
// What comes next may still join the last block to the one before, as "2" does once it is "2.".
const OPEN_BLOCKS = 2;

const PROTOCOLS = ["http:", "https:", "mailto:"];
const ENTITIES = new Map(
  Object.entries({ amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: "\xA0", ndash: "–", mdash: "—" }),
);

function character(entity, decimal, hex, name) {
  if (name) return ENTITIES.get(name) ?? entity;
  const code = decimal ? Number(decimal) : parseInt(hex, 16);
  return code > 0 && code <= 0x10ffff ? String.fromCodePoint(code) : entity;
}

const decoded = (text) => text.replace(/&(?:#(\d+)|#x([\da-f]+)|(\w+));/gi, character);

function linkView(href, children) {
  let url = null;
  try {
    url = new URL(decoded(href));
  } catch {
    // It is relative, so it would lead to this server.
  }
  if (!PROTOCOLS.includes(url?.protocol)) return element("span", {}, ...children);
  const properties = { href: url.href, title: url.href, target: "_blank", rel: "noopener noreferrer" };
  return element("a", properties, ...children);
}

// marked turns the tabs that start a line into spaces, which would spoil a Makefile.
function tabbedLines(source) {
  const lines = new Map();
  for (const [line, spaces, tabs, rest] of source.matchAll(/^( *)(\t+)(.*)/gm)) {
    const widened = "    ".repeat(tabs.length) + rest;
    lines.set(widened, tabs + rest).set(spaces + widened, line);
  }
  return lines;
}

function codeView({ text, lang, codeBlockStyle }, tabbed) {
  const isFenced = codeBlockStyle !== "indented";
  const code = isFenced ? text.replace(/^ .*/gm, (line) => tabbed.get(line) ?? line) : text;
  const language = element("span", {}, lang?.split(/\s/)[0]);
  const bar = element("div", { className: "bar" }, language, copyButton(code, "Copy the code"));
  const lines = element("pre", { tabIndex: 0 }, element("code", {}, code));
  return element("div", { className: "code" }, bar, lines);
}

function tableView({ header, rows, align }, inner) {
  const row = (tag, cells) =>
    element("tr", {}, ...cells.map((cell, i) => element(tag, { className: align[i] ?? "" }, ...inner(cell))));
  const body = element("tbody", {}, ...rows.map((cells) => row("td", cells)));
  const table = element("table", {}, element("thead", {}, row("th", header)), body);
  return element("div", { className: "table", tabIndex: 0 }, table);
}

function listView({ ordered, start, items }, inner) {
  const box = ({ task, checked }) => task && (checked ? "☑ " : "☐ ");
  const views = items.map((item) => element("li", {}, box(item), ...inner(item)));
  return element(ordered ? "ol" : "ul", ordered ? { start, dir: "auto" } : { dir: "auto" }, ...views);
}

const wrapped = (tag, properties) => (token, inner) => element(tag, properties, ...inner(token));
const nothing = () => null;

// They go by `raw` where they can, since whether `text` is escaped depends on marked's version.
const VIEWS = {
  space: nothing,
  def: nothing,
  checkbox: nothing,
  paragraph: wrapped("p", { dir: "auto" }),
  blockquote: wrapped("blockquote", { dir: "auto" }),
  strong: wrapped("strong", {}),
  em: wrapped("em", {}),
  del: wrapped("del", {}),
  hr: () => element("hr"),
  br: () => element("br"),
  heading: (token, inner) => element(`h${Math.min(token.depth + 2, 6)}`, { dir: "auto" }, ...inner(token)),
  list: listView,
  table: tableView,
  code: (token, inner, tabbed) => codeView(token, tabbed),
  codespan: ({ raw }) => element("code", {}, raw.replace(/^`+|`+$/g, "").replace(/^ (.+) $/s, "$1")),
  escape: ({ raw }) => raw.slice(1),
  text: (token, inner) => (token.tokens ? element("span", {}, ...inner(token)) : decoded(token.raw)),
  link: (token, inner) => linkView(token.href, inner(token)),
  image: ({ href, text }) => linkView(href, [`Image: ${decoded(text) || href}`]),
  html: ({ raw, inLink }) => (inLink === undefined ? element("p", {}, raw.trimEnd()) : raw),
};

function tokenViews(tokens, tabbed) {
  const inner = (token) => tokenViews(token.tokens, tabbed);
  return tokens.map((token) => (VIEWS[token.type] ?? VIEWS.html)(token, inner, tabbed));
}

/** Gives a {raw, view} for each block. The view is null for blank lines. */
function blocks(source) {
  const deadline = performance.now() + MOST_PARSING_MS;
  const watch = () => {
    if (performance.now() > deadline) throw new RangeError("too slow");
  };
  try {
    const extensions = { block: [watch], inline: [watch] }; // marked tries them before each token
    const tokens = marked.lexer(source, { ...marked.getDefaults(), mangle: false, extensions });
    return tokenViews(tokens, tabbedLines(source)).map((view, i) => ({ raw: tokens[i].raw, view }));
  } catch {
    return [{ raw: source, view: element("p", { dir: "auto" }, source) }]; // also for nesting without end
  }
}

const viewsOf = (some) => some.map(({ view }) => view).filter(Boolean);

export function markdownView(source) {
  const view = element("div", { className: "markdown" });
  for (const block of viewsOf(blocks(source))) view.append(block);
  return view;
}

/** Gives a function that adds text to an empty view. Only the last blocks are parsed and drawn again. */
export function grow(view) {
  let open = ""; // the source of those blocks
  let openViews = [];
  let isDue = false;
  let restsUntil = 0;

  function draw() {
    isDue = false;
    if (!view.isConnected) return;
    const started = performance.now();
    const all = blocks(open);
    for (const old of openViews) old.remove();
    openViews = viewsOf(all);
    for (const block of openViews) view.append(block);

    const last = all.slice(all.findIndex((block) => block.view === openViews.at(-OPEN_BLOCKS)));
    const rest = last.map(({ raw }) => raw).join("");
    // marked does not keep every character, so it cannot always be told where they start.
    if (openViews.length > OPEN_BLOCKS && open.endsWith(`\n${rest}`)) {
      open = rest;
      openViews = viewsOf(last);
    }
    view.getBoundingClientRect(); // the layout is part of the cost
    const now = performance.now();
    restsUntil = now + Math.max(LEAST_REST_MS, (now - started) * REST_FACTOR);
  }

  return (piece) => {
    open += piece;
    if (!isDue) setTimeout(draw, restsUntil - performance.now());
    isDue = true;
  };
}
