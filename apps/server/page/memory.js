// The picture of what the model holds: the chat from left to right, with the passages recalled marked in it.
import { byId, element } from "./dom.js";
import { count, number } from "./wording.js";

// In the order of their positions. A span is at least `least` of the width, or a long chat would hide it.
const SPANS = [
  { kind: "pinned", least: 0.01, meaning: "The system prompt, which is never folded" },
  { kind: "skimmed", least: 0.01, meaning: "The middle of a long text, which is read only when it is recalled" },
  { kind: "dropped", least: 0.01, meaning: "Older tokens, which the model no longer sees" },
  { kind: "folded", least: 0.01, meaning: "Older tokens, merged into a memory of fixed size" },
  { kind: "exact", least: 0.05, meaning: "Recent tokens, held as they are" },
];
const RECALLED = { kind: "recalled", least: 0.006, meaning: "Tokens read again for the last question" };

function rectangle(kind, start, width) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", "rect");
  const attributes = { class: kind, x: `${100 * start}%`, width: `${100 * width}%`, height: "100%" };
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

// Gives each span its first token, and its start and width as shares of the picture.
function place(spans, total) {
  const spare = 1 - spans.reduce((sum, span) => sum + span.least, 0);
  let first = 0;
  let start = 0;
  return spans.map((span) => {
    const placed = { ...span, first, start, width: span.least + (spare * span.tokens) / total };
    first += span.tokens;
    start += placed.width;
    return placed;
  });
}

function mark(passage, spans) {
  const span = spans.findLast(({ first }) => first <= passage.first_token);
  const perToken = span.width / span.tokens;
  const start = span.start + (passage.first_token - span.first) * perToken;
  return rectangle(RECALLED.kind, start, Math.max(RECALLED.least, passage.tokens * perToken));
}

const label = ({ kind, tokens, meaning }) =>
  element("li", { className: kind, title: meaning }, `${number(tokens)} ${kind}`);

/** `memory` has the counts of a progress line or of a finished reply. With none, the picture is hidden. */
export function showMemory(memory) {
  byId("memory").hidden = !memory;
  if (!memory) return;

  // The server counts the pinned tokens among the exact ones, and the skimmed among the dropped.
  const skimmed = memory.skimmed_tokens ?? 0; // an earlier release's chat has none
  const counts = {
    ...memory,
    exact_tokens: memory.exact_tokens - memory.pinned_tokens,
    skimmed_tokens: skimmed,
    dropped_tokens: memory.dropped_tokens - skimmed,
  };
  const held = SPANS.map((span) => ({ ...span, tokens: counts[`${span.kind}_tokens`] }));
  const heldTokens = held.reduce((sum, span) => sum + span.tokens, 0);
  const total = Math.max(heldTokens, memory.prompt_tokens ?? 0); // what is yet to be read stays blank
  const spans = place(held.filter((span) => span.tokens > 0), total);

  byId("memory-spans").replaceChildren(
    ...spans.map(({ kind, start, width }) => rectangle(kind, start, width)),
    ...(memory.recalled ?? []).map((passage) => mark(passage, spans)),
  );
  byId("memory-legend").replaceChildren(
    ...spans.map(label),
    ...(memory.recalled_tokens ? [label({ ...RECALLED, tokens: memory.recalled_tokens })] : []),
    element("li", { className: "total" }, count(heldTokens, "token")),
  );
}
