import { copyButton, el, link, prose, words } from "./dom.js";
import { foldView } from "./place.js";
import { request } from "./server.js";

const MATCH = { high: "Strong match", low: "Weak match", none: "Unlikely match" };

export const threadList = (results) => el("ul.threads", {}, results.map(threadView));

function threadView(result) {
  const item = el("li.thread", { tabIndex: -1 },
    el("h3", {}, link(result.fix?.url ?? result.url, result.title)),
    factsView(result),
    result.path && pathView(result.path),
    outdatedView(result),
    result.excerpt && quoteView(result.excerpt, result.fix),
    result.kind === "thread" && result.fix ? fixView(result) : wholeView(result, "Read it here"));
  item.dataset.id = result.id;
  return item;
}

export function factsView({ id, kind, status, label, confidence, fix, correction, created_at, license }) {
  const facts = [kind === "thread" && id.split("/")[0], day(fix?.created_at ?? created_at), fix?.author, fix?.license ?? license];
  return el("p.facts", {},
    el(`span.badge.${confidence}`, {}, MATCH[confidence]),
    el(`span.status.${kind === "thread" ? status : "note"}`, {}, label),
    correction && el("span.status.likely", {}, "corrected by the asker"),
    facts.filter(Boolean).map((fact) => el("span", {}, fact)));
}

export const outdatedView = ({ outdated }) =>
  outdated && el("p.outdated", {}, el("strong", {}, "Outdated: "), words(outdated));

// Out of its post, a stranger's code may be the broken example, so it cannot be copied here.
export const quoteView = (html, post) => el("blockquote", {}, prose(html, "", false), attribution(post, "Excerpt from"));

// What a post's own Creative Commons licence asks for: the site, the author and the terms.
function attribution({ url, author, author_url, license }, lead = "From") {
  const [, terms, version] = /^CC (BY[A-Z-]*) (\d\.\d)$/.exec(license ?? "") ?? [];
  // Stack Exchange asks for links without nofollow.
  const credit = (href, text) => Object.assign(link(href, text), { rel: "noopener noreferrer" });
  return terms && url && el("p.aside.credit", {},
    `${lead} `, credit(url, url.split("/")[2]),
    author && [", by ", credit(author_url, author)],
    " · ", link(`https://creativecommons.org/licenses/${terms.toLowerCase()}/${version}/`, license));
}

export function pathView(path) {
  const code = el("code", {}, path);
  return el("p.path", {}, code, copyButton(code));
}

export function fixView(result) {
  const { fix, via, correction } = result;
  return foldView(result.id, "The whole fix", [
    via && el("p.aside", {}, link(via.url, "The thread's answer"), " points to this post."),
    fix.text ? [prose(fix.html), attribution(fix)] : el("p.aside", {}, "The dump lacks the accepted post. Open the link."),
    correction && el("div.correction", {},
      el("strong", {}, link(correction.url, "The asker corrected this")), prose(correction.html), attribution(correction)),
    wholeView(result, "The whole thread"),
  ]);
}

// Loads a thread or a note when it is first opened.
export function wholeView({ id, title, place }, label) {
  const posts = el("div.posts");
  let loaded = false;
  return foldView(place || id, label, [posts], async () => {
    if (loaded) return;
    posts.replaceChildren(el("p.aside", {}, "Loading…"));
    try {
      const thread = await (await request(`page/thread?id=${encodeURIComponent(id)}`)).json();
      const view = thread.kind === "thread" ? (post) => postView(post, thread) : (post) => prose(post.html, title);
      posts.replaceChildren(...thread.posts.map(view));
      loaded = true;
    } catch (failure) {
      posts.replaceChildren(el("p.failed", { role: "alert" }, failure.message));
    }
  });
}

function postView(post, thread) {
  const { url, text, html, author, created_at } = post;
  const isFix = [thread.fix, thread.via].some((reply) => reply?.url === url && reply.text === text);
  return el(isFix ? "div.post.fix" : "div.post", {},
    el("p.facts", {},
      isFix && el("span.badge.high", {}, "The fix"),
      author && el("strong", {}, author),
      url && link(url, day(created_at) ?? "Open")),
    text ? [prose(html), attribution(post)] : el("p.aside", {}, "The index has no text for this post."));
}

const day = (timestamp) => timestamp?.slice(0, 10);
