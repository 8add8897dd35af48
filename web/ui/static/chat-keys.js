// @ts-check
// The chats page's keyboard shortcuts, except the composer's own.

import { queryAll, getDraftInput, delegateEvent, getElement } from "./chat-page.js";

/** Focuses the first match of the first selector that has one. @param {string[]} selectors */
const focusFirst = (...selectors) => selectors.flatMap(queryAll).at(0)?.focus();

function openLatestDiff() {
  const card = queryAll("#messages details.change").at(-1);
  if (!(card instanceof HTMLDetailsElement)) return;
  const summary = card.querySelector("summary");
  if (!card.open) summary?.click();
  summary?.focus();
}

/** With Ctrl and Shift, by the key's letter or digit. @type {Record<string, () => unknown>} */
const chords = {
  o: () => getElement("new-chat").click(),
  f: () => focusFirst("#inbox-filter input"),
  s: () => getElement("open-sources").click(),
  d: openLatestDiff,
  y: () => queryAll('.permission [value="once"]')[0]?.click(),
  1: () => focusFirst('.nav [aria-current="page"]'),
  2: () => focusFirst('#inbox-list [aria-current="page"]', "#inbox-list a", "#new-chat"),
  3: () => getDraftInput().focus(),
};

/** @param {KeyboardEvent} event */
function findShortcut(event) {
  if (event.key === "F2") return () => getElement("rename")?.showPopover();
  if (!(event.ctrlKey || event.metaKey) || event.altKey) return undefined;
  if (event.key === "/") return () => getElement("shortcuts").togglePopover();
  if (event.key === ".") return () => getElement("stop").checkVisibility() && getElement("stop").click();
  return event.shiftKey ? chords[/^Digit(\d)$/.exec(event.code)?.[1] ?? event.key.toLowerCase()] : undefined;
}

document.addEventListener("keydown", (event) => {
  const shortcut = findShortcut(event);
  if (shortcut) {
    event.preventDefault();
    if (!event.repeat) shortcut(); // a held key must not allow the next call
    return;
  }
  // Typing outside the composer goes into it.
  const isLetter = event.key?.length === 1 && event.key !== " " && !event.ctrlKey && !event.metaKey && !event.altKey;
  const inField = event.target instanceof Element && event.target.closest("input, textarea, select");
  if (isLetter && !inField && queryAll(":popover-open").length === 0 && getDraftInput().checkVisibility()) getDraftInput().focus();
});

delegateEvent("keydown", "#inbox-list a, #inbox-filter input", (current, event) => {
  if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
  event.preventDefault();
  const focusable = queryAll("#inbox-filter input, #inbox-list a");
  focusable[focusable.indexOf(current) + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
});

// The title may have changed since the page was rendered.
delegateEvent("toggle", "#rename:popover-open", (dialog) => {
  const input = /** @type {HTMLInputElement} */ (dialog.querySelector("input"));
  input.value = queryAll("#chat-head h1")[0].textContent ?? "";
  input.select();
});
