// Builds and updates elements. A string always becomes a text node, and never markup.

const HANDLERS = ["onclick", "oninput", "onchange", "onsubmit"];

/** `spec` is a tag with any classes, such as "td.number". `properties` may be left out. */
export function h(spec, properties, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (properties?.constructor !== Object) return fill(element, properties, children);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element[name] = value;
    // The page's policy allows no style attribute, only the object.
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Takes nested lists, and drops null, false and the empty string. */
export function fill(element, ...children) {
  const content = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false && child !== "") content.append(child);
  }
  element.replaceChildren(content);
  return element;
}

/** Like `fill`, but keeps the nodes that are there, and so the focus, selection and scrolling. */
export function update(element, ...children) {
  matchChildren(element, h("div", children));
}

function matchChildren(kept, wanted) {
  const [old, fresh] = [[...kept.childNodes], [...wanted.childNodes]];
  fresh.forEach((node, index) => (old[index] ? match(old[index], node) : kept.append(node)));
  for (const node of old.slice(fresh.length)) node.remove();
}

function match(kept, wanted) {
  if (kept.nodeName !== wanted.nodeName) return kept.replaceWith(wanted);
  if (kept.nodeType === Node.TEXT_NODE) {
    if (kept.data !== wanted.data) kept.data = wanted.data;
    return;
  }
  for (const name of kept.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) kept.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (kept.getAttribute(name) === value) continue;
    if (name === "style") kept.style.cssText = value;
    else kept.setAttribute(name, value);
  }
  for (const handler of HANDLERS) kept[handler] = wanted[handler];
  matchChildren(kept, wanted);
}
