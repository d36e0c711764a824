import { byId } from "./dom.js";
import { token } from "./storage.js";

export class Refusal extends Error {}

// Sends a Blob as it is and anything else as JSON. Asks for the token if the server wants one.
export async function request(path, body, signal) {
  let reply = await send(path, body, signal, token.get());
  while (reply.status === 401) {
    const given = await askForToken();
    reply = await send(path, body, signal, given);
    if (reply.status === 401) byId("refusal").hidden = false;
    else keepToken(given);
  }
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({}));
  const refusal = new Refusal(problem.detail ?? `The server answered HTTP ${reply.status}.`);
  // The same input would be refused again.
  throw Object.assign(refusal, { isFinal: reply.status === 422 });
}

async function send(path, body, signal, secret) {
  // No token has such a character, and no header could carry it.
  if (/[^!-~]/.test(secret)) return { status: 401 };
  const isFile = body instanceof Blob;
  const headers = secret ? { Authorization: `Bearer ${secret}` } : {};
  if (body) headers["Content-Type"] = isFile ? "application/octet-stream" : "application/json";
  const method = body ? "POST" : "GET";
  return fetch(path, { method, headers, signal, body: isFile ? body : JSON.stringify(body) }).catch(() => {
    throw new Refusal("The server cannot be reached. Check that rag serve is running.");
  });
}

// The latest request takes the form over from any that was waiting.
function askForToken() {
  const [form, field] = [byId("unlock"), byId("token")];
  form.hidden = false;
  field.focus();
  field.select();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      byId("refusal").hidden = true;
      resolve(field.value.trim());
    };
  });
}

export const isLocked = () => !byId("unlock").hidden;

// Takes a paste that is, or may be, the token, wherever the focus is. It must not show in the box.
export function takeToken(pasted) {
  const word = pasted.trim().replace(/^(?:(?:export )?RAG_TOKEN=|Bearer )/, "");
  if (!isLocked()) return word !== "" && word === token.get();
  if (!/^\S+$/.test(word)) return false;
  byId("token").value = word;
  byId("token").focus();
  return true;
}

function keepToken(given) {
  token.set(given);
  byId("unlock").reset();
  byId("unlock").hidden = true;
  byId("text").focus({ preventScroll: true });
}

export async function* jsonLines(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}
