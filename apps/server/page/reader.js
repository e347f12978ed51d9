// Turns a file into the text that `longwave run -f` would read from it (see docs/text.md).
import { extractText } from "./api.js";
import { HEAD_BYTES, checkHead, isDocument, markedEncoding } from "./sniff.js";
import { size } from "./wording.js";

// The text, and the request that holds it, must each fit in one string.
const MOST_BYTES = 128 * 2 ** 20;

function decoderFor(label) {
  try {
    return new TextDecoder(label, { fatal: true });
  } catch {
    throw new Error(`This browser cannot decode ${label}. Save the file as UTF-8, or see Settings.`);
  }
}

function decode(decoder, bytes, isMarked) {
  try {
    return decoder.decode(bytes);
  } catch {
    const cure = isMarked ? "" : " Name its encoding in Settings, such as windows-1252, and add it again.";
    throw new Error(`Some of this is not ${decoder.encoding.toUpperCase()}.${cure}`);
  }
}

async function bytesOf(blob) {
  try {
    return new Uint8Array(await blob.arrayBuffer());
  } catch {
    throw new Error("This cannot be read. If it is a folder, add the files in it.");
  }
}

function checkSize(file) {
  if (file.size > MOST_BYTES) {
    throw new Error(`This page takes files of up to ${size(MOST_BYTES)}. \`longwave run -f\` takes any.`);
  }
}

async function readDocument(file, encoding, key) {
  const { parts, warnings } = await extractText(file, encoding, key);
  let text = "";
  const places = parts.map((part) => {
    const place = { source: part.source, start: text.length };
    text += part.text;
    return place;
  });
  const note = warnings.map((warning) => warning.replace(`${file.name} `, "")).join("; ");
  return { name: file.name, bytes: file.size, text, note, places };
}

/**
 * Gives {name, bytes, text, note}, and for a document `places`, or throws with words for the user.
 * A byte-order mark wins over the `encoding`.
 */
export async function readFile(file, { encoding: named, key } = {}) {
  checkSize(file);
  const head = await bytesOf(file.slice(0, HEAD_BYTES));
  if (isDocument(file.name, head)) return readDocument(file, named, key);
  const marked = markedEncoding(head);
  const decoder = decoderFor(marked ?? (named || "UTF-8"));
  checkHead(head, decoder.encoding);
  const text = decode(decoder, await bytesOf(file), marked !== undefined);
  // The setting outlasts the file that it was made for.
  const note = named && !marked ? `read as ${decoder.encoding}` : "";
  return { name: file.name, bytes: file.size, text: text.replace(/\r\n?/g, "\n"), note };
}
