// Questions, and short messages that go away.

import { h } from "./dom.js";
import { button, form, notice, submitButton } from "./widgets.js";

const TOAST_MS = { good: 4000, warning: 10_000, critical: 10_000 };

export function toast(tone, ...text) {
  const element = notice(tone, text);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), TOAST_MS[tone]);
}

/** A handler that shows its failure. */
export function reporting(action) {
  return async () => {
    try {
      await action();
    } catch (error) {
      toast("critical", error.message);
    }
  };
}

/** Resolves when it closes. `build` is given the function that closes it. */
export function show(title, build) {
  const dialog = h("dialog", { "aria-label": title }, h("h2", title), build(() => dialog.close()));
  document.body.append(dialog);
  dialog.showModal();
  dialog.querySelector("input")?.select();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.remove())));
}

/** Stays open until `act` succeeds or the user gives up. Resolves to whether it was done. */
export async function ask({ title, content, verb, isGrave, act = () => {} }) {
  let isDone = false;
  await show(title, (close) => {
    const submit = async (values) => {
      await act(values);
      isDone = true;
      close();
    };
    // Cancel comes first, so that it has the focus where there is nothing to type.
    const choices = h("div.actions", button("Cancel", close), submitButton(verb, isGrave ? "danger" : "primary"));
    return form(submit, content, choices);
  });
  return isDone;
}
