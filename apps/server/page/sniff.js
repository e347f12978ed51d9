// Tells a file's encoding from its first bytes, by the rules of src/text/sniff.c (see docs/text.md).

export const HEAD_BYTES = 4096;
const OPENING_BYTES = 16;

const UTF8 = { name: "UTF-8", unitBytes: 1, markBytes: 0 };
const utf16 = (littleEndian) => ({ name: "UTF-16", unitBytes: 2, littleEndian, markBytes: 0 });
const utf32 = (littleEndian) => ({ name: "UTF-32", unitBytes: 4, littleEndian, markBytes: 0 });

// Longest first: UTF-32's mark begins like UTF-16's.
const MARKS = [
  ["\xFF\xFE\0\0", utf32(true)],
  ["\0\0\xFE\xFF", utf32(false)],
  ["\xEF\xBB\xBF", UTF8],
  ["\xFF\xFE", utf16(true)],
  ["\xFE\xFF", utf16(false)],
];

const GIVE_TEXT = "Give a plain text file instead.";

// No text starts so. A PDF may be all ASCII, but no words follow its version.
const KINDS = [
  [/^%PDF-\d\.\d([\t-\r ]*($|[%\x80-\xFF])|.* 0 obj)/s, "a PDF", "Extract its text first."],
  [/^PK\x03\x04/, "a zip archive (such as .docx or .epub)", "Unpack it, or save it as plain text."],
  [/^\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1/, "an Office document", "Save it as plain text first."],
  [/^(\x1F\x8B\x08|\xFD7zXZ\0|\x28\xB5\x2F\xFD|.{4}1AY&SY)/s, "a compressed file", "Unpack it first."],
  [/^7z\xBC\xAF\x27\x1C/, "a 7-Zip archive", "Unpack it first."],
  [/^(\x89PNG\r\n\x1A\n|\xFF\xD8\xFF)/, "an image", GIVE_TEXT],
  [/^\x7FELF/, "a program", GIVE_TEXT],
];

/** The whole code units in `bytes`. */
export function units(bytes, { unitBytes, littleEndian }) {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const read = view[`getUint${8 * unitBytes}`].bind(view);
  const codes = new Uint32Array(Math.floor(bytes.length / unitBytes));
  return codes.map((_, i) => read(i * unitBytes, littleEndian));
}

// Backspace, bell and escape are at home in logs and manual pages.
const isControl = (unit) => (unit < 0x20 && (unit < 0x07 || unit > 0x0d) && unit !== 0x1b) || unit > 0x10ffff;

const isBinary = (codes) => codes.filter(isControl).length > 4 + Math.floor(codes.length / 32);

// Whether the first line, or the opening of a long one, rules UTF-16 out.
function opensPlainly(head) {
  for (let i = 0; i < head.length && head[i] >= 0x09; i++) {
    if ((head[i] === 0x0a && i > 0) || i + 1 === OPENING_BYTES) return true;
  }
  return false;
}

// In alphabetic scripts, most units have a high byte below that of any character of 8-bit text.
function looksLikeUtf16(codes) {
  const alphabetic = codes.filter((unit) => unit < 0x0900 && !isControl(unit)).length;
  return codes.length >= 2 && 3 * alphabetic >= 2 * codes.length && !isBinary(codes);
}

function guess(head, opening) {
  const [mark, marked] = MARKS.find(([bytes]) => opening.startsWith(bytes)) ?? [];
  if (marked) return { ...marked, markBytes: mark.length };
  const unmarked = opensPlainly(head) ? [] : [utf16(true), utf16(false)];
  return unmarked.find((encoding) => looksLikeUtf16(units(head, encoding))) ?? UTF8;
}

/** The encoding of a file that starts with `head`. Throws if it is not text. */
export function sniff(head) {
  const opening = String.fromCharCode(...head);
  const [, kind, advice] = KINDS.find(([magic]) => magic.test(opening)) ?? [];
  if (kind) throw new Error(`This is ${kind}, not text. ${advice}`);
  const encoding = guess(head, opening);
  if (isBinary(units(head, encoding))) throw new Error(`This is binary data, not text. ${GIVE_TEXT}`);
  return encoding;
}
