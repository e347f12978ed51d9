// A chat as a file.
import { element } from "./dom.js";
import { messages } from "./messages.js";
import { citation } from "./sources.js";

const NAME_CHARACTERS = 60;
const SAVING_MS = 60_000;

function download(title, extension, type, text) {
  const words = title.replace(/[^\p{L}\p{M}\p{N}]+/gu, " ");
  const name = [...words].slice(0, NAME_CHARACTERS).join("").trim() || "chat";
  const href = URL.createObjectURL(new Blob([text], { type }));
  element("a", { href, download: `${name}.${extension}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
}

const literal = (text) => text.replace(/[\\`*_[\]<>&]/g, "\\$&");
const list = (title, items) =>
  items.length > 0 && [title, ...items.map((item) => `- ${literal(item)}`)].join("\n");

const turnBlocks = ({ question, reply }) => [
  "## You",
  list("Files:", question.files.map(({ name }) => name)),
  question.text,
  `## ${literal(reply.model ?? "Longwave")}`,
  reply.text,
  list("Sources:", [...new Set(reply.memory?.recalled?.map(citation))]),
];

/** For people: it names the files, but has none of their text. */
export function exportMarkdown({ title }, turns) {
  const blocks = [`# ${literal(title)}`, ...turns.flatMap(turnBlocks)];
  download(title, "md", "text/markdown", `${blocks.filter(Boolean).join("\n\n")}\n`);
}

/** For programs: all that the model was given and has said, as the API takes it. */
export function exportJson({ title, model }, turns, system) {
  const body = { model: model ?? undefined, messages: messages(system, turns) };
  download(title, "json", "application/json", `${JSON.stringify(body, null, 2)}\n`);
}
