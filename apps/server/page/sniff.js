// What a file's first bytes tell, by the rules of src/textfile/sniff.c (see docs/text.md).

export const HEAD_BYTES = 4096;

// Longest first: UTF-32's mark begins like UTF-16's.
const MARKS = [
  ["\xFF\xFE\0\0", "UTF-32LE"],
  ["\0\0\xFE\xFF", "UTF-32BE"],
  ["\xEF\xBB\xBF", "UTF-8"],
  ["\xFF\xFE", "UTF-16LE"],
  ["\xFE\xFF", "UTF-16BE"],
];

const GIVE_TEXT = "Give a text file or a document instead.";

// No text starts so. A PDF may be all ASCII, but no words follow its version.
const CONTAINERS = [
  /^%PDF-\d\.\d([\t-\r ]*($|[%\x80-\xFF])|.* 0 obj)/s,
  /^PK\x03\x04/,
  /^\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1/,
  /^(\x1F\x8B\x08|\xFD7zXZ\0|\x28\xB5\x2F\xFD|.{4}1AY&SY)/s,
];
const DOCUMENT_NAME = /\.(pdf|docx|odt|epub|x?html|htm)$/i;
const HTML = /^[ \t\r\n\xEF\xBB\xBF]*<(!doctype html|html)/i;

const KINDS = [
  [/^7z\xBC\xAF\x27\x1C/, "a 7-Zip archive", "Unpack it first."],
  [/^(\x89PNG\r\n\x1A\n|\xFF\xD8\xFF)/, "an image", GIVE_TEXT],
  [/^\x7FELF/, "a program", GIVE_TEXT],
];

// Backspace, bell, the shifts and escape are at home in logs, manual pages and ISO 2022.
const isControl = (byte) => byte < 0x20 && (byte < 0x07 || byte > 0x0f) && byte !== 0x1b;

// Of wider units only NUL counts, which is the same in either byte order.
function isBinary(head, isWide) {
  const units = isWide ? new Uint16Array(head.buffer, head.byteOffset, head.length >> 1) : head;
  const controls = units.filter(isWide ? (unit) => unit === 0 : isControl);
  return controls.length > 4 + Math.floor(units.length / 32);
}

/** The encoding that a byte-order mark names, or undefined. */
export function markedEncoding(head) {
  const opening = String.fromCharCode(...head);
  return MARKS.find(([mark]) => opening.startsWith(mark))?.[1];
}

/** Whether the server must take its text out, by the rules of src/document/document.c. */
export function isDocument(name, head) {
  const opening = String.fromCharCode(...head);
  const isPage = !name.includes(".") && HTML.test(opening);
  return isPage || DOCUMENT_NAME.test(name) || CONTAINERS.some((magic) => magic.test(opening));
}

/** Throws if a file that starts with `head` is not text. The encoding is as a TextDecoder names it. */
export function checkHead(head, encoding) {
  const opening = String.fromCharCode(...head);
  const [, kind, advice] = KINDS.find(([magic]) => magic.test(opening)) ?? [];
  if (kind) throw new Error(`This is ${kind}, not text. ${advice}`);
  const isWide = encoding.startsWith("utf-16");
  if (isBinary(head, isWide)) {
    const cure = isWide ? "" : " If it is UTF-16 with no byte-order mark, name utf-16le in Settings.";
    throw new Error(`This is binary data, not text. ${GIVE_TEXT}${cure}`);
  }
}
