// The error as it was understood, its causes with their threads, then the remaining threads.
import { causeView } from "./causes.js";
import { byId, el, link, withCopyButtons, words } from "./dom.js";
import { threadList } from "./threads.js";

const RUN = "`rag run -- python train.py`";

export function answerView(answer, summary) {
  const { causes, results, labels } = answer;
  const [first, ...rest] = causes.map((cause) => causeView(cause, results));
  const related = results.filter((result) => answer.related.includes(result.id));
  first?.classList.add("leading");
  const lead = first ?? nextSteps(answer);
  if (summary) lead.prepend(summary.button);
  return [
    errorView(answer),
    observedView(answer),
    lead,
    summary && summary.panel,
    rest.length > 0 && [el("h2.label", {}, labels.others), rest],
    related.length > 0 && [
      el("h2.label", {}, labels.related),
      el("div.card.list", {}, threadList(related)),
    ],
    answer.error && causes[0]?.confidence === "low" && withCopyButtons(el("p.aside.after", {},
      words(`To settle the cause, let rag see the failing program's values: ${RUN}`))),
  ];
}

function errorView({ error, environment, causes }) {
  const { type, message, failing_line } = error ?? {};
  return el(error ? "div.error" : "div.error.question", {},
    error && causes.length === 0 && el("p.aside", {}, "Understood as"),
    error
      ? el("p.message", {}, type && el("strong", {}, message ? `${type}: ` : type), message)
      : el("p.aside", {}, "No error was recognised, so this was searched as a question."),
    failing_line && el("p.at", {}, `at ${failing_line}`),
    environment && el("p.facts.environment", {}, versions(environment).map((fact) => el("span", {}, fact))));
}

function observedView({ observed, ranks }) {
  const lines = [...observed, ...ranks];
  return lines.length > 0 && [el("h2.label", {}, "Observed"), el("ul.evidence", {}, lines.map((line) => el("li", {}, words(line))))];
}

const versions = ({ python, packages, gpus }) => [
  ...(python ? [`Python ${python}`] : []),
  ...Object.entries(packages).map((pair) => pair.join(" ")),
  ...new Set(gpus.map((gpu) => gpu.name)),
];

function nextSteps({ error, labels, search_link, remember }) {
  const step = (text) => el("li", {}, words(text));
  return withCopyButtons(el("section.card.next", {},
    el("h2", {}, labels.no_cause),
    el("ul", {},
      !error?.failing_line && step("Paste the whole traceback, from its first line."),
      search_link && el("li", {}, link(search_link, "Search the forum"), " for this message."),
      !byId("unresolved").checked && el("li.needs-index", {}, "Tick “Unresolved too”, to see threads that have no fix yet."),
      step("If it may be the installation, check that: `rag doctor`"),
      remember && el("li", {}, "Once it is solved, save the fix for next time: ", el("code", {}, remember)))));
}
