import { el, link, prose, snippet, withCopyButtons, words } from "./dom.js";
import { factsView, fixView, outdatedView, pathView, quoteView, threadList, wholeView } from "./threads.js";

export function causeView(cause, results) {
  const threads = cause.threads.map((id) => results.find((result) => result.id === id)).filter(Boolean);
  const card = el(`article.card.cause.${cause.confidence}`, { tabIndex: -1 },
    el("p.verdict", {}, cause.label),
    cause.quoted ? fromThread(cause, threads[0]) : fromNote(cause, threads));
  card.dataset.id = cause.quoted ? threads[0].id : (cause.note ?? "");
  return card;
}

// A stranger's words about their own program, so they are shown as a quotation.
const fromThread = (cause, thread) => [
  el("h2", {}, link(thread.fix.url ?? thread.url, cause.title)),
  factsView(thread),
  outdatedView(thread),
  quoteView(cause.html, thread.fix),
  fixView(thread),
];

function fromNote({ title, evidence, location, html, diff_html, command_html, check, note, origin, references }, threads) {
  const isTeams = origin === "team";
  const row = (name, ...content) => [el("dt", {}, name), el("dd", {}, content)];
  return [
    el("h2", {}, words(title)),
    el("dl", {},
      evidence.length > 0 && row("Evidence", el("ul.evidence", {}, evidence.map((fact) => el("li", {}, words(fact))))),
      location && row("Where", el("p.at", {}, `${location.file}:${location.line}`), snippet(location.code)),
      row("Advice", withCopyButtons(prose(html, title))),
      check && row("Check", withCopyButtons(el("p", {}, words(check)))),
      diff_html && row("Change", prose(diff_html, title)),
      command_html && row("Run", withCopyButtons(prose(command_html, title))),
      (note || references.length > 0) && row(isTeams ? "Team note" : "More",
        references.map(({ url, path }) => (path ? pathView(path) : url && el("p.reference", {}, link(url, bare(url))))),
        note && wholeView({ id: note, title }, "The whole note"))),
    threads.length > 0 && el("section.backing", {}, el("h3.label", {}, "Solved threads with such a fix"), threadList(threads)),
  ];
}

const bare = (url) => url.replace(/^https?:\/\//, "");
