// The chat as the server takes it.
//
// A question is {text, files}, with files as reader.js gives them, and with `whole` if it is put to all of the
// text. A turn is {id, question, reply}.

// A document has a part for each of its pages or sections.
function fileParts({ name, text, places }) {
  if (!places?.length) return [{ text, source: name }];
  return places.map(({ source, start }, i) => ({ text: text.slice(start, places[i + 1]?.start), source }));
}

// Laid out as by `longwave run`, with each file in parts of its own, whose names recall can give.
function content({ text, files }) {
  if (files.length === 0) return text;
  const parts = [];
  let last = "\n\n"; // the end of the parts so far
  function add(part) {
    parts.push(part);
    last = (last + part.text.slice(-2)).slice(-2);
  }
  const addParagraph = (words, more) =>
    add({ text: "\n".repeat(2 - /\n*$/.exec(last)[0].length) + words, ...more });

  for (const file of files) {
    if (files.length > 1) addParagraph(`File: ${file.name}\n\n`, { source: `${file.name}, its name` });
    fileParts(file).forEach(add);
  }
  if (text) addParagraph(text);
  return parts.filter((part) => part.text || part.source).map((part) => ({ type: "text", ...part }));
}

/** Ends with the question, if there is one. */
export function messages(system, turns, question) {
  return [
    ...(system ? [{ role: "system", content: system }] : []),
    ...turns.flatMap((turn) => [
      { role: "user", content: content(turn.question) },
      { role: "assistant", content: turn.reply.text },
    ]),
    ...(question ? [{ role: "user", content: content(question) }] : []),
  ];
}
