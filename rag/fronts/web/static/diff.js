// A unified diff. Only the new lines can be copied.
import { copyButton, el } from "./dom.js";

const KINDS = { " ": "kept", "-": "removed", "+": "added" };
// A file's header, a hunk's header, or a run of lines with one sign.
const PART = /^--- .*\n\+\+\+ (?:b\/)?(.*)\n|^@@ -(\d+).*\n|^([-+ ]).*\n(?:(?!--- .*\n\+\+\+ )\3.*\n)*/gm;

export function diffView(diff) {
  const node = el("div.diff");
  let file = "";
  for (const [part, name, line, sign] of `${diff.replaceAll("\r", "")}\n`.matchAll(PART)) {
    if (name) file = name.trim();
    if (line) node.append(el("p.at", {}, `${file}, from line ${line}`));
    if (!sign) continue;
    const code = el("pre", {}, part.slice(0, -1).replace(/^./gm, ""));
    const run = el(`div.run.${KINDS[sign]}`, {}, code, sign === "+" && copyButton(code));
    run.dataset.sign = sign;
    if (sign !== " " || part.trim()) node.append(run);
  }
  return node;
}
