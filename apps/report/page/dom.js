// Building elements. Nothing in the page is parsed as markup, so users' text stays text.

/** @returns {any} */
export const byId = (id) => document.getElementById(id);

function furnish(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

export function html(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** One line of a user's text, cut to fit. */
export const clipped = (text, style = "") => html("span", { class: `clip ${style}`, title: text }, text);

export const note = (text) => html("p", { class: "note" }, text);

export const section = (title, ...children) => html("section", {}, html("h2", {}, title), ...children);
