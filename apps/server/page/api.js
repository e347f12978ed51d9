// Talks to the server. Addresses are relative, so that the page works behind a proxy's prefix.

const LARGE_BODY = 2 ** 20;

/** Its message is for the user. `status` is HTTP's, if the request was refused. */
class ServerError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function refusal(response) {
  const { status, headers } = response;
  if (status === 401) return new ServerError("The server needs its API key. Enter it in Settings.", status);
  if (status === 429) {
    const seconds = Number(headers.get("Retry-After"));
    return new ServerError(`The server is busy. Try again ${seconds ? `in ${seconds} s` : "soon"}.`, status);
  }
  const body = await response.json().catch(() => null); // a proxy's errors are not JSON
  const reason = body?.error?.message ?? response.statusText;
  if (body?.error?.code === "unreadable_document") return new ServerError(reason, status);
  return new ServerError(`The server answered ${status}${reason ? `: ${reason}` : "."}`, status);
}

async function request(path, { key, body, signal }) {
  const isFile = body instanceof Blob;
  const headers = body ? { "Content-Type": isFile ? "application/octet-stream" : "application/json" } : {};
  // A header is a string of bytes.
  if (key) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`;
  const options = { method: body ? "POST" : "GET", headers, body, signal, cache: "no-store" };
  const response = await fetch(path, options).catch(() => {
    // A server hangs up on a body far past its limit, and a browser may then not see the answer.
    const isLarge = (isFile ? body.size : body?.length) > LARGE_BODY;
    const cause = isLarge ? `, or the ${isFile ? "file" : "chat"} is larger than its --body-limit` : "";
    throw new ServerError(`The server cannot be reached${cause}.`);
  });
  if (!response.ok) throw await refusal(response);
  return response;
}

async function* lines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) return;
    const parts = (rest + value).split(/\r?\n/);
    rest = parts.pop();
    yield* parts;
  }
}

export async function listModels(key, signal) {
  const response = await request("v1/models", { key, signal });
  return (await response.json()).data;
}

/** Gives {parts, warnings}. */
export async function extractText(file, encoding, key) {
  const query = new URLSearchParams({ name: file.name, ...(encoding && { encoding }) });
  return (await request(`v1/documents?${query}`, { key, body: file })).json();
}

/** Yields {progress}, {text}, {finish, memory} and {usage} as they come. Throws unless the reply is whole. */
export async function* complete(fields, key, signal) {
  const body = JSON.stringify({ ...fields, stream: true, stream_options: { include_usage: true } });
  // The server writes each event on one line.
  for await (const line of lines(await request("v1/chat/completions", { key, body, signal }))) {
    const [, field, value] = /^(: progress|data:) (.*)/s.exec(line) ?? [];
    if (value === "[DONE]") return;
    if (field === ": progress") yield { progress: JSON.parse(value) };
    if (field !== "data:") continue;

    const { error, choices, usage, longwave } = JSON.parse(value);
    if (error) throw new ServerError(`The server failed: ${error.message}`);
    const [choice] = choices;
    if (choice?.delta?.reasoning_content) yield { reasoning: choice.delta.reasoning_content };
    if (choice?.delta?.content) yield { text: choice.delta.content };
    if (choice?.finish_reason) yield { finish: choice.finish_reason, memory: longwave };
    if (usage) yield { usage };
  }
  throw new ServerError("The connection to the server was lost.");
}
