// The API's reference, drawn from its own schema.
import { el, snippet, words } from "./dom.js";

const schema = await (await fetch("openapi.json")).json();
const bodyOf = (message) => message.content["application/json"].schema;
const row = (...cells) => el("tr", {}, cells.map((cell) => el("td", {}, cell)));

function typeOf(shape) {
  if (shape.$ref) {
    const name = shape.$ref.split("/").pop();
    return el("a", { href: `#${name}` }, name);
  }
  if (shape.anyOf) return shape.anyOf.map((each, at) => [at > 0 && " or ", typeOf(each)]);
  if (shape.items) return ["list of ", typeOf(shape.items)];
  const values = shape.enum ?? (shape.const && [shape.const]);
  return values ? values.map((value) => JSON.stringify(value)).join(", ") : shape.type;
}

function routeView(path, method, { description, requestBody, responses }) {
  return el("article.card", {},
    el("h3", {}, el("span.badge", {}, method.toUpperCase()), " ", path),
    el("p", {}, words(description)),
    el("table", {},
      requestBody && row("Body", typeOf(bodyOf(requestBody)), ""),
      Object.entries(responses).map(([code, reply]) => row(code, typeOf(bodyOf(reply)), reply.description))));
}

function shapeView([name, { description, properties }]) {
  return el("article.card", { id: name },
    el("h3", {}, name),
    description && el("p", {}, words(description)),
    el("table", {}, Object.entries(properties).map(([field, shape]) =>
      row(el("code", {}, field), typeOf(shape), words(shape.description)))));
}

const example = [
  `curl ${new URL("api/ask", location)}`,
  schema.components.securitySchemes && `-H "Authorization: Bearer $RAG_TOKEN"`,
  `--json '{"text": "RuntimeError: CUDA out of memory"}'`,
];
document.getElementById("docs").append(
  el("p.lead", {}, `API, version ${schema.info.version}`),
  snippet(el("pre.code", {}, example.filter(Boolean).join(" \\\n  "))),
  el("h2.label", {}, "Routes"),
  ...Object.entries(schema.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, route]) => routeView(path, method, route))),
  el("h2.label", {}, "Shapes"),
  ...Object.entries(schema.components.schemas).map(shapeView));
