// The reader's place. Each fold that is opened is a step of the history, so Back closes it.
import { el } from "./dom.js";
import { keptScroll } from "./storage.js";

history.scrollRestoration = "manual";
const place = () => history.state ?? { open: [], depth: 0 };
const folds = () => [...document.querySelectorAll("#answer details")];

// `load` fills it each time that it opens.
export function foldView(id, label, content, load = () => {}) {
  const key = `${id} ${label}`;
  const summary = el("summary", {}, label);
  const fold = el("details", { key, load }, summary, content);
  summary.onclick = (event) => {
    event.preventDefault();
    const { open, depth } = place();
    fold.open = !fold.open;
    if (fold.open) {
      history.pushState({ open: [...open, key], depth: depth + 1, opened: key }, "");
      load();
    } else if (history.state?.opened === key) {
      history.back();
    } else {
      history.replaceState({ depth, open: open.filter((each) => each !== key) }, "");
    }
  };
  return fold;
}

function showFolds() {
  const changed = folds().filter((fold) => fold.open !== place().open.includes(fold.key));
  for (const fold of changed) fold.open = !fold.open;
  return changed;
}

export async function restorePlace() {
  await Promise.all(showFolds().map((fold) => fold.load()));
  scrollTo(0, Number(keptScroll.get()));
}

// The steps of the last answer would be presses of Back that do nothing.
export function forgetPlace() {
  const { depth } = place();
  history.replaceState(null, "");
  if (depth > 0) history.go(-depth);
  scrollTo(0, 0);
}

window.onpopstate = () => {
  for (const fold of showFolds()) {
    if (fold.open) fold.load();
    fold.firstChild.scrollIntoView({ block: "nearest" });
  }
};
window.onpagehide = () => keptScroll.set(String(scrollY));
