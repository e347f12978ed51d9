// Numbers and names as people read them.

const TITLE_CHARACTERS = 80;

export const number = (value) => value.toLocaleString("en");

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export function size(bytes) {
  if (bytes < 2 ** 10) return count(bytes, "byte");
  const [unit, scale] = bytes < 2 ** 20 ? ["KiB", 2 ** 10] : ["MiB", 2 ** 20];
  return `${(bytes / scale).toLocaleString("en", { maximumFractionDigits: 1 })} ${unit}`;
}

export function duration(seconds) {
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  return seconds < 90 * 60 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** A model's name without its owner or folder. */
export const shortName = (id) => id.split("/").findLast(Boolean);

/** What a chat that starts with this question is called. */
export function titleOf({ text, files }) {
  const words = (text.trim() || files.map(({ name }) => name).join(", ")).slice(0, 4 * TITLE_CHARACTERS);
  const characters = [...words.replace(/\s+/g, " ")];
  return characters.slice(0, TITLE_CHARACTERS).join("") + (characters.length > TITLE_CHARACTERS ? "…" : "");
}
