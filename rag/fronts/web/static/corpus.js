// What the server searches, kept current while the page is open.
import { byId, el, withCopyButtons, words } from "./dom.js";

const NO_INDEX = "To see solved threads too, run `rag sync`, or index a dump with `rag build-index DIR`";
const EVERY_MS = 5000;

export async function showCorpus() {
  if (document.hidden) return;
  try {
    const { index } = await (await fetch("health")).json();
    byId("corpus").replaceChildren(...(index ? describe(index) : ["Built-in notes"]));
    byId("no-index").hidden = Boolean(index);
    document.body.classList.toggle("indexed", Boolean(index));
  } catch {
    byId("corpus").textContent = "Server unreachable";
  }
}

const describe = ({ threads, built_at }) => [
  `${threads.toLocaleString("en")} ${threads === 1 ? "thread" : "threads"}`,
  el("time", {}, `, indexed ${built_at.slice(0, 10)}`),
];

byId("no-index").append(withCopyButtons(el("span", {}, words(NO_INDEX))));
document.addEventListener("visibilitychange", showCorpus);
setInterval(showCorpus, EVERY_MS);
