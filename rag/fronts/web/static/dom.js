export const byId = (id) => document.getElementById(id);

// Strings among the children become text, never markup. Empty children are left out.
export function el(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

export function link(url, ...children) {
  if (!url) return el("span", {}, children);
  return el("a", { href: url, target: "_blank", rel: "noopener noreferrer nofollow" }, children);
}

// A line of text in which backticks mark code.
export const words = (text = "") =>
  text.split(/`([^`]+)`/).map((piece, at) => (at % 2 ? el("code", {}, piece) : piece));

// The only place that takes markup. The server made it, from Markdown with HTML turned off.
export function prose(html, title, canCopy = true) {
  const node = el("div.prose", { innerHTML: html });
  const first = node.firstElementChild;
  if (first?.matches("h1, h2, h3") && first.textContent === title) first.remove();
  for (const pre of node.querySelectorAll("pre")) pre.replaceWith(snippet(pre.cloneNode(true), canCopy));
  return node;
}

export const snippet = (pre, canCopy = true) => el("div.snippet", {}, pre, canCopy && copyButton(pre));

// Gives a button to each piece of inline code that is wanted: by default, to rag's own commands.
export function withCopyButtons(node, wanted) {
  for (const code of node.querySelectorAll(":not(pre) > code")) {
    if (wanted ? wanted.includes(code.textContent) : /^%?rag\b/.test(code.textContent)) code.after(copyButton(code));
  }
  return node;
}

export function copyButton(source) {
  const button = el("button.copy", { type: "button", title: "Copy", ariaLive: "polite" });
  const say = (label) => button.replaceChildren(el("span", {}, label));
  say("Copy");
  button.onclick = async () => {
    say((await copy(source)) ? "Copied" : "Press Ctrl-C");
    button.classList.add("done");
    setTimeout(() => {
      say("Copy");
      button.classList.remove("done");
    }, 2000);
  };
  return button;
}

async function copy(source) {
  try {
    await navigator.clipboard.writeText(source.textContent);
    return true;
  } catch {
    // Plain HTTP from another machine has no clipboard API.
    getSelection().selectAllChildren(source);
    return document.execCommand("copy");
  }
}
