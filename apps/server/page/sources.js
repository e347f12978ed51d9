// What a recalled passage is called, and where it stands in the chat's texts.
import { number } from "./wording.js";

// As src/textfile/place.c writes them.
const PLACE = /, (§ .*|pages? [\d-]+|its name)$/s;
const TURN = /^turn (\d+) \((\w+)\)$/;

export const isTurn = (source) => TURN.test(source);

export const fileName = (source) => source.replace(PLACE, "");

export function citation({ source, first_line: first, last_line: last }) {
  if (isTurn(source) || PLACE.test(source)) return source;
  return `${source}, ${first === last ? `line ${number(first)}` : `lines ${number(first)}–${number(last)}`}`;
}

// The newest comes first, since two files may have one name.
function textsNamed(source, turns) {
  const [, turn, role] = TURN.exec(source) ?? [];
  if (turn) {
    const message = turns[turn - 1]?.[role === "user" ? "question" : "reply"];
    return message ? [{ name: source, text: message.text }] : [];
  }
  const files = turns.flatMap(({ question }) => question.files).reverse();
  return files.filter(({ name }) => name === source || name === fileName(source));
}

function lineStart(text, line) {
  let start = 0;
  for (let i = 1; i < line && start < text.length; i++) start = text.indexOf("\n", start) + 1 || text.length;
  return start;
}

// The lines or the places that the passage names. A document may have two sections with one title.
function ranges({ text, places }, { source, first_line: first, last_line: last }) {
  if (isTurn(source)) return [{ start: 0, end: text.length }];
  if (!PLACE.test(source) || !places) {
    return [{ start: lineStart(text, first), end: lineStart(text, last + 1) }];
  }
  const opening = source.replace(/, pages (\d+)-\d+$/, ", page $1");
  return places
    .map((place, i) => ({ ...place, end: places[i + 1]?.start ?? text.length }))
    .filter((place) => opening === place.source || opening.startsWith(`${place.source} to § `));
}

/** Gives {file, start, end}, or undefined if the text is not in the chat. */
export function locate(passage, turns) {
  const words = passage.text.trim();
  const named = textsNamed(passage.source, turns).flatMap((file) =>
    ranges(file, passage).map(({ start, end }) => ({ file, start, end })),
  );
  for (const { file, start, end } of named) {
    const found = file.text.indexOf(words, start);
    if (found >= 0 && found < end) return { file, start: found, end: found + words.length };
  }
  return named[0]; // a tokenizer may have changed some characters
}
