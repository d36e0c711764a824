import { el, link, prose, words } from "./dom.js";
import { jsonLines, Refusal, request } from "./server.js";

const METHOD = {
  llm: "Written with a language model, and checked against its sources.",
  extractive: "Extractive summary: it quotes its sources.",
};
const BROKE_OFF = "The summary broke off. Try again.";

export function summaryView(shown, signal) {
  const panel = el("section.card.summary", { hidden: true, tabIndex: -1 });
  const button = el("button.summarize", { type: "button" }, "Summarize");
  button.onclick = async () => {
    const [parts, waiting] = [el("div.parts", { ariaLive: "polite" }), waitingView()];
    panel.replaceChildren(el("h2.label", {}, "Summary"), parts, waiting.node);
    [panel.hidden, button.hidden] = [false, true];
    panel.focus();
    try {
      let previous;
      for await (const { notice, part, summary } of jsonLines(await request("page/summary", shown, signal))) {
        if (summary !== undefined) return waiting.end(ending(summary, parts));
        if (notice) waiting.say(notice);
        if (!part) continue;
        waiting.say("Writing…");
        parts.append(partView(part, previous));
        previous = part;
      }
      throw new Refusal(BROKE_OFF);
    } catch (failure) {
      waiting.end(el("p.failed", { role: "alert" }, failure instanceof Refusal ? failure.message : BROKE_OFF));
      button.hidden = false;
    }
  };
  return { button, panel };
}

function waitingView() {
  const [stage, clock] = [el("span", { role: "status" }, "Starting…"), el("time")];
  const node = el("div.waiting", {}, el("p.aside", {}, stage, clock), el("progress", { ariaLabel: "Working" }));
  const began = Date.now();
  const timer = setInterval(() => (clock.textContent = `${Math.round((Date.now() - began) / 1000)} s`), 1000);
  return {
    node,
    say: (text) => (stage.textContent = text),
    end(last) {
      clearInterval(timer);
      node.replaceWith(last);
    },
  };
}

function partView({ kind, html, label, theirs }, previous) {
  const node = prose(html);
  const cite = [" ", el("span.cite", {}, `[${label}]`)];
  node.classList.add("part", kind);
  if (kind === "code") {
    const lead = theirs ? "Code from that thread, with its names and sizes:" : "The code:";
    const isIntroduced = !theirs && previous?.label === label && previous.text.endsWith(":");
    if (!isIntroduced) node.prepend(el("p.aside", {}, lead, cite));
    return node;
  }
  const line = node.querySelector("p, li") ?? node;
  const saidAlready = previous?.theirs && previous.label === label;
  if (theirs && !saidAlready) line.prepend(el("span.muted", {}, "In that thread: "));
  if (label) line.append(...cite);
  return node;
}

// The citations come last, so only now can the numbers in the text become links.
function ending(summary, parts) {
  if (!summary) return el("p.aside", {}, "These results have no fix to summarise.");
  const citations = new Map(summary.citations.map((each) => [`[${each.label}]`, each]));
  for (const cite of parts.querySelectorAll(".cite")) {
    const citation = citations.get(cite.textContent);
    if (citation) cite.replaceChildren(citationLink(citation, cite.textContent));
  }
  return el("footer", {},
    [...citations].map(([mark, each]) =>
      el("p", {}, `${mark} `, citationLink(each, nameOf(each)), each.attribution && ` · ${each.attribution}`)),
    el("p", {}, words(`${METHOD[summary.method]} ${summary.fallback_reason ?? ""}`)));
}

const shownAs = (id) => document.querySelector(`#answer [data-id="${CSS.escape(id)}"]`);
const nameOf = ({ id, url, path }) =>
  shownAs(id)?.querySelector("h2, h3").textContent ?? url ?? path ?? (id.includes("/") ? id : "This failure's own evidence");

// A note and the user's own evidence have no address, so those lead to their place on this page.
function citationLink({ id, url }, text) {
  if (url) return link(url, text);
  const target = shownAs(id) ?? document.querySelector(".leading") ?? document.querySelector(".error");
  const onclick = () => {
    target.scrollIntoView({ block: "nearest" });
    target.focus();
  };
  return el("button.link", { type: "button", onclick }, text);
}
