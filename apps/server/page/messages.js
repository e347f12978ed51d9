// The chat as the server takes it.
//
// A question is {text, files}, with files as reader.js gives them, and with `whole` if it is put to all of the
// text. A turn is {id, question, reply}.

// Laid out as by `longwave run`, with each file in a part of its own, whose name recall can give.
function content({ text, files }) {
  if (files.length === 0) return text;
  const parts = files.flatMap((file, i) => [
    { text: files.length > 1 ? `${i > 0 ? "\n\n" : ""}File: ${file.name}\n\n` : "" },
    { text: file.text, source: file.name },
  ]);
  parts.push({ text: text && `\n\n${text}` });
  return parts.filter((part) => part.text || part.source).map((part) => ({ type: "text", ...part }));
}

export function messages(system, turns, question) {
  return [
    ...(system ? [{ role: "system", content: system }] : []),
    ...turns.flatMap((turn) => [
      { role: "user", content: content(turn.question) },
      { role: "assistant", content: turn.reply.text },
    ]),
    { role: "user", content: content(question) },
  ];
}
