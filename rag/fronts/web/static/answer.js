// The error as it was understood, its causes with their threads, then the remaining threads.
import { causeView, leftOutView } from "./causes.js";
import { byId, el, link, prose, withCopyButtons, words } from "./dom.js";
import { foldView } from "./place.js";
import { threadList } from "./threads.js";

const MOST_VERSIONS = 6;

export function answerView(answer, summary) {
  const { causes, results, labels } = answer;
  const [first, ...rest] = causes.map((cause) => causeView(cause, results));
  const related = results.filter((result) => answer.related.includes(result.id));
  const table = (label, html) => html && [el("h2.label", {}, label), el("div.card.seen", {}, prose(html))];
  first?.classList.add("leading");
  const lead = first ?? nextSteps(answer);
  if (summary) lead.prepend(summary.button);
  return [
    errorView(answer),
    lead,
    summary && summary.panel,
    first && answer.inspect && withCopyButtons(el("p.after", {}, inspectHint(answer.inspect))),
    table("Ranks", answer.ranks_html),
    table(labels.observed, answer.observed_html),
    rest.length > 0 && [el("h2.label", {}, labels.others), rest],
    leftOutView(answer.left_out),
    related.length > 0 && [
      el("h2.label", {}, labels.related),
      el("div.card.list", {}, threadList(related)),
    ],
  ];
}

const inspectHint = (command) => [
  "To settle the cause, let rag see the program's values",
  command === "%rag" ? words(". In the notebook, run `%load_ext rag`, then ") : ": ",
  el("code", {}, command),
];

function errorView({ error, environment, causes, is_report, ranks_html }) {
  const { type, message, failing_line } = error ?? {};
  return el(error ? "div.error" : "div.error.question", {},
    error && causes.length === 0 && el("p.aside", {}, "Understood as"),
    error
      ? el("p.message", {}, type && el("strong", {}, message ? `${type}: ` : type), message)
      : el("p.aside", {}, is_report || ranks_html ? "The job raised no error." : "No error was recognised, so this was searched as a question."),
    failing_line && el("p.at", {}, `at ${failing_line}`),
    environment && versionsView(versions(environment)));
}

function versionsView(facts) {
  const all = el("p.facts.environment", {}, facts.map((fact) => el("span", {}, fact)));
  return facts.length > MOST_VERSIONS ? foldView("", "Versions", [all]) : all;
}

const versions = ({ python, packages, gpus }) => [
  ...(python ? [`Python ${python}`] : []),
  ...Object.entries(packages).map((pair) => pair.join(" ")),
  ...new Set(gpus.map((gpu) => gpu.name)),
];

function nextSteps({ error, labels, search_link, remember, inspect, is_report }) {
  const step = (text) => el("li", {}, words(text));
  return withCopyButtons(el("section.card.next", {},
    el("h2", {}, labels.no_cause),
    el("ul", {},
      !is_report && !error?.failing_line && step("Paste the whole traceback, from its first line."),
      inspect && el("li", {}, inspectHint(inspect)),
      search_link && el("li", {}, link(search_link, "Search the forum"), " for this message."),
      !is_report && !byId("unresolved").checked && el("li.needs-index", {}, "Tick “Unresolved too”, to see threads that have no fix yet."),
      step("If it may be the installation, check that: `rag doctor`"),
      remember && el("li", {}, "Once it is solved, save the fix for next time: ", el("code", {}, remember)))));
}
