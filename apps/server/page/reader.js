// Turns a file into the text that `longwave run -f` would read from it (see docs/text.md).
import { HEAD_BYTES, sniff, units } from "./sniff.js";
import { size } from "./wording.js";

// The text, and the request that holds it, must each fit in one string.
const MOST_BYTES = 128 * 2 ** 20;

const decode = (label, bytes, fatal = false) =>
  new TextDecoder(label, { fatal, ignoreBOM: true }).decode(bytes);

// The length of the well-formed UTF-8 character at `at`, or 0.
function characterBytes(bytes, at) {
  const lead = bytes[at];
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  const least = lead === 0xe0 ? 0xa0 : lead === 0xf0 ? 0x90 : 0x80;
  const most = lead === 0xed ? 0x9f : lead === 0xf4 ? 0x8f : 0xbf;
  let valid = bytes[at + 1] >= least && bytes[at + 1] <= most;
  for (let i = 2; i < length; i++) valid &&= bytes[at + i] >> 6 === 0b10;
  return valid ? length : 0;
}

// Files are often UTF-8 with a few lines from elsewhere, so only the stray bytes are read as Windows-1252.
function mendUtf8(bytes) {
  const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });
  const table = decode("windows-1252", new Uint8Array(256).map((_, i) => i));
  const pieces = [];
  let start = 0;
  for (let at = 0; at < bytes.length; ) {
    const length = characterBytes(bytes, at);
    if (length === 0) {
      if (at > start) pieces.push(utf8.decode(bytes.subarray(start, at)));
      pieces.push(table[bytes[at]]);
      start = at + 1;
    }
    at += length || 1;
  }
  return pieces.join("") + utf8.decode(bytes.subarray(start));
}

// Browsers have no decoder for it.
function decodeUtf32(bytes, encoding) {
  let broken = false;
  const replacement = () => {
    broken = true;
    return "\uFFFD";
  };
  const character = (code) =>
    code > 0x10ffff || code >> 11 === 0xd800 >> 11 ? replacement() : String.fromCodePoint(code);
  const rest = bytes.length % 4 ? replacement() : "";
  const text = Array.from(units(bytes, encoding), character).join("") + rest;
  return { text, broken };
}

function decodeAs(encoding, bytes) {
  if (encoding.unitBytes === 4) return decodeUtf32(bytes, encoding);
  const label = encoding.unitBytes === 1 ? "utf-8" : encoding.littleEndian ? "utf-16le" : "utf-16be";
  try {
    return { text: decode(label, bytes, true), broken: false };
  } catch {
    return { text: label === "utf-8" ? mendUtf8(bytes) : decode(label, bytes), broken: true };
  }
}

async function bytesOf(blob) {
  try {
    return new Uint8Array(await blob.arrayBuffer());
  } catch {
    throw new Error("This cannot be read. If it is a folder, add the files in it.");
  }
}

/** Gives {name, bytes, text, note}, or throws with words for the user. */
export async function readFile(file) {
  const encoding = sniff(await bytesOf(file.slice(0, HEAD_BYTES)));
  if (file.size > MOST_BYTES) {
    throw new Error(`This page takes files of up to ${size(MOST_BYTES)}. \`longwave run -f\` takes any.`);
  }
  const { text, broken } = decodeAs(encoding, (await bytesOf(file)).subarray(encoding.markBytes));
  const substitute = encoding.unitBytes === 1 ? "Windows-1252" : "U+FFFD";
  const note = broken ? `bytes that are not ${encoding.name} were read as ${substitute}` : "";
  return { name: file.name, bytes: file.size, text: text.replace(/\r\n?/g, "\n"), note };
}
