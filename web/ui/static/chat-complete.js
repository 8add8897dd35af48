// @ts-check
// Completes "@file", "/skill name" and "/theme name" in the composer.

import { queryAll, sendRequest, getChatURL, getDraftInput, delegateEvent, getElement } from "./chat-page.js";

/** @typedef {{value: string, label: string, about?: string}} Option */

/** Returns the word at the caret and the prefix before it, or null. */
function getCurrentWord() {
  const before = getDraftInput().value.slice(0, getDraftInput().selectionStart);
  const match = /^(\/skill|\/theme) +([^\s{]*)$/.exec(before) ?? /^(\/)(\w*)$/.exec(before) ?? /(?:^|\s)(@)(\S*)$/.exec(before.slice(-300));
  return match && { after: match[1], typed: match[2] };
}

/** @param {number} index */
function selectCompletion(index) {
  const options = queryAll("#completions > *");
  const selected = options.at(index % options.length);
  for (const option of options) option.ariaSelected = String(option === selected);
  if (selected) getDraftInput().setAttribute("aria-activedescendant", selected.id);
  else getDraftInput().removeAttribute("aria-activedescendant");
}

/** @param {Option[]} options */
export function showCompletions(options) {
  getElement("completions").hidden = options.length === 0;
  getElement("completions").replaceChildren(
    ...options.map(({ value, label, about }, i) => {
      const row = Object.assign(document.createElement("div"), { id: `completion-${i}`, role: "option" });
      row.dataset.value = value;
      row.append(label, Object.assign(document.createElement("span"), { className: "clip muted small", textContent: about ?? "" }));
      return row;
    }),
  );
  selectCompletion(0);
}

/** @type {{after: string, options: Option[]}} */
let lastResult = { after: "", options: [] };

async function updateCompletions() {
  const word = getCurrentWord();
  if (!word) return showCompletions([]);
  // Filter the previous options until the response arrives, so that Enter cannot accept a stale one.
  showCompletions(word.after === lastResult.after ? lastResult.options.filter(({ value }) => value.toLowerCase().includes(word.typed.toLowerCase())) : []);
  const options = await sendRequest(`${getChatURL()}/completions?${new URLSearchParams(word)}`).then((response) => response.json(), () => []);
  if (JSON.stringify(word) !== JSON.stringify(getCurrentWord())) return;
  lastResult = { after: word.after, options };
  showCompletions(options);
}

/** @param {HTMLElement} option */
function acceptCompletion(option) {
  const word = getCurrentWord();
  const end = getDraftInput().selectionStart;
  showCompletions([]);
  if (!word) return;
  getDraftInput().setRangeText(`${option.dataset.value} `, end - word.typed.length, end, "end");
  getDraftInput().dispatchEvent(new Event("input"));
}

/** Reports whether the completion list handled the key. Enter after a complete word is not handled, so it sends the message. @param {KeyboardEvent} event */
export function handleCompletionKey(event) {
  const options = queryAll("#completions > *");
  const selectedIndex = options.findIndex((option) => option.ariaSelected === "true");
  if (selectedIndex < 0 || event.shiftKey) return false;
  if (event.key === "ArrowDown" || event.key === "ArrowUp") selectCompletion(selectedIndex + (event.key === "ArrowDown" ? 1 : -1));
  else if (event.key === "Escape") showCompletions([]);
  else if (event.key === "Tab" || (event.key === "Enter" && !options.some((option) => option.dataset.value === getCurrentWord()?.typed))) acceptCompletion(options[selectedIndex]);
  else return false;
  return true;
}

delegateEvent("input", "#draft", updateCompletions);
delegateEvent("focusout", "#draft", () => showCompletions([]));
delegateEvent("mousedown", "#completions > *", (option, event) => {
  event.preventDefault(); // the composer keeps the focus
  acceptCompletion(option);
});
