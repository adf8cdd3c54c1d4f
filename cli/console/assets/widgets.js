// The parts that pages share.

import { h } from "./dom.js";
import { moment, percent, visible } from "./format.js";
import { icon } from "./icons.js";
import { fileAddress } from "./paths.js";

/** A user's text, kept from reordering what is around it. */
export const named = (text) => h("bdi", visible(text));
export const when = (ms) => h("span.when", moment(ms));
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const empty = (...text) => h("p.empty", text);
export const hint = (...text) => h("p.hint", text);

/** The link that the arrow keys stop at in a list. */
export const rowLink = (href, ...content) => h("a.row-link", { href }, content);
export const pathLink = (path) => rowLink(fileAddress(path), named(path));

export function heading(title, subtitle, ...actions) {
  const text = h("div.heading-text", h("h1", title), subtitle && h("p.subtitle", subtitle));
  return h("header.heading", text, h("div.actions", actions));
}

export function card(title, ...content) {
  return h("section.card", title && h("h2", title), content);
}

export function notice(tone, ...text) {
  return h(`div.notice.${tone}`, { role: tone === "critical" ? "alert" : null }, icon(tone), h("div", text));
}

/** `key` is a shortcut that presses it. */
export function button(label, onclick, { symbol, tone = "plain", key, disabled } = {}) {
  const title = key && `Shortcut: ${key}`;
  const properties = { type: "button", onclick, disabled, title, "data-key": key };
  return h(`button.${tone}`, properties, symbol && icon(symbol), label);
}

/** `key` is a shortcut that presses it while the focus is in its row. */
export function iconButton(symbol, label, onclick, key) {
  return h("button.bare", { type: "button", onclick, title: label, "aria-label": label, "data-row-key": key }, icon(symbol));
}

export function meter(fraction, label, tone = "accent") {
  const part = Math.min(Math.max(fraction || 0, 0), 1);
  const properties = { role: "meter", "aria-label": label, "aria-valuenow": Math.round(part * 100) };
  const bar = h("span", { style: { width: `${part * 100}%`, minWidth: part > 0 ? "3px" : "0" } });
  return h(`div.meter.${tone}`, { ...properties, "aria-valuetext": percent(part) }, bar);
}

/** A meter under its name and its figure. */
export function gauge(label, figure, fraction, tone) {
  return h("div.gauge", h("div.gauge-text", h("span", label), h("span", figure)), meter(fraction, label, tone));
}

export const fullness = (fraction) => (fraction >= 0.9 ? "critical" : fraction >= 0.8 ? "warning" : "accent");

/** Each column is `[title, cell of an item, classes]`. */
export function table(columns, items, whenEmpty) {
  if (!items.length) return empty(whenEmpty);
  const spec = (tag, classes) => (classes ? `${tag}.${classes}` : tag);
  const titles = columns.map(([title, , classes]) =>
    title ? h(spec("th", classes), { scope: "col" }, title) : h("td"),
  );
  const row = (item, index) =>
    h("tr", columns.map(([, cell, classes]) => h(spec("td", classes), [cell(item, index)])));
  return h("div.scroll", h("table", h("thead", h("tr", titles)), h("tbody", items.map(row))));
}

/** Each is `[name, value]`, or something false to leave out. */
export function facts(...pairs) {
  return h("dl.facts", pairs.filter(Boolean).map(([name, value]) => h("div", h("dt", name), h("dd", [value]))));
}

/** `choices` maps a value to its title. */
export function tabs(label, choices, current, addressOf) {
  const tab = ([value, title]) =>
    h("a", { href: addressOf(value), "aria-current": value === current && "page", "data-keeps": `tab ${value}` }, title);
  return h("nav.tabs", { "aria-label": label }, Object.entries(choices).map(tab));
}

export function field(label, input) {
  return h("label.field", h("span", label), input);
}

export function textInput(name, value = "", properties = {}) {
  return h("input", { name, value, autocomplete: "off", spellcheck: "false", dir: "auto", ...properties });
}

/** The box that the / key goes to. */
export function searchBox(label, value, oninput) {
  const properties = { type: "search", placeholder: label, "aria-label": label, "data-search": true };
  return textInput("search", value, { ...properties, oninput: ({ target }) => oninput(target.value) });
}

/** A form whose `submit` gets its values by name. A failure is shown in it. */
export function form(submit, ...content) {
  const outcome = h("div");
  const onsubmit = async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    outcome.replaceChildren();
    try {
      await submit(Object.fromEntries(new FormData(element)));
    } catch (error) {
      outcome.append(notice("critical", error.message));
    }
    element.ariaBusy = null;
  };
  const element = h("form.form", { onsubmit }, content, outcome);
  return element;
}

export const submitButton = (label, tone = "primary") => h(`button.${tone}`, { type: "submit" }, label);
