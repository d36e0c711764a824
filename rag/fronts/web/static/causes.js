import { diffView } from "./diff.js";
import { el, link, prose, withCopyButtons, words } from "./dom.js";
import { foldView } from "./place.js";
import { factsView, fixView, outdatedView, pathView, quoteView, threadList, wholeView } from "./threads.js";

export function causeView(cause, results) {
  const threads = cause.threads.map((id) => results.find((result) => result.id === id));
  const isQuoted = cause.quoted && threads[0]?.fix;
  const card = el(`article.card.cause.${cause.confidence}`, { tabIndex: -1 },
    cause.label && el("p.verdict", {}, cause.label),
    isQuoted ? fromThread(cause, threads[0]) : fromNote(cause, threads));
  card.dataset.id = isQuoted ? threads[0].id : (cause.note ?? "");
  return card;
}

export function leftOutView(causes) {
  const label = `${causes.length} more possible ${causes.length === 1 ? "cause" : "causes"}`;
  return causes.length > 0 && el("div.card.left-out", {}, foldView("", label, [
    el("p.aside", {}, "Nothing that rag saw rules these out."),
    el("ul.threads", {}, causes.map(({ title, check, html }) => el("li.thread", {},
      el("h3", {}, words(title)),
      prose(html),
      check && el("p.aside", {}, "Check: ", words(check))))),
  ]));
}

// A stranger's words about their own program, so they are shown as a quotation.
const fromThread = (cause, thread) => [
  el("h2", {}, link(thread.fix.url ?? thread.url, cause.title)),
  factsView(thread),
  outdatedView(thread),
  quoteView(cause.html, thread.fix),
  fixView(thread),
];

function fromNote(cause, threads) {
  const { title, evidence, location, html, change, command_html, check, to_copy, note, origin, references } = cause;
  const isTeams = origin === "team";
  const row = (name, ...content) => [el("dt", {}, name), el("dd", {}, content)];
  return [
    el("h2", {}, words(title)),
    el("dl", {},
      evidence.length > 0 && row("Evidence", el("ul.evidence", {}, evidence.map((fact) => el("li", {}, words(fact))))),
      location && row("Where", el("p.at", {}, `${location.file}:${location.line}`), el("pre.where", {}, location.code)),
      row("Advice", withCopyButtons(prose(html, title), to_copy.advice)),
      check && row("Check", withCopyButtons(el("p", {}, words(check)), to_copy.check)),
      change?.diff && row("Change", diffView(change.diff)),
      command_html && row("Run", prose(command_html, title)),
      (note || references.length > 0) && row(isTeams ? "Team note" : "More",
        references.map(({ url, path }) => (path ? pathView(path) : url && el("p.reference", {}, link(url, bare(url))))),
        note && wholeView({ id: note, title, place: cause.key }, "The whole note"))),
    threads.length > 0 && el("section.backing", {}, el("h3.label", {}, "Solved threads with such a fix"), threadList(threads)),
  ];
}

const bare = (url) => url.replace(/^https?:\/\//, "");
