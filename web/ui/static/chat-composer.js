// @ts-check
// The composer: its draft and attachments, the mode and the model.

import { sleep } from "./live.js";
import { handleCompletionKey, showCompletions } from "./chat-complete.js";
import { queryAll, sendRequest, getChatURL, getChatID, showError, getDraftInput, fetchDocument, delegateEvent, getElement } from "./chat-page.js";

/** Attachments that are not sent yet, by chat. @type {Map<string, File[]>} */
const attachments = new Map();
const getAttachments = () => attachments.get(getChatURL()) ?? [];

/** @param {string} name */
const getSelect = (name) => /** @type {HTMLSelectElement} */ (getElement(name));

const setupFields = ["mode", "model"];

/** The sessionStorage key for a setup field of a chat that is not stored yet. @param {string} name */
const getSetupKey = (name) => `${getChatURL()}#${name}`;

/** @type {Promise<import("./chat-complete.js").Option[]> | undefined} */
let otherModels;

// Setup changes are sent in order, and a message is sent after them.
let setupQueue = Promise.resolve();
let pendingSetupCount = 0;

function saveDraft() {
  try {
    sessionStorage.setItem(getChatURL(), getDraftInput().value);
  } catch {
    sessionStorage.removeItem(getChatURL()); // the draft exceeds the storage quota
  }
}

/** @param {string} text */
function setDraft(text) {
  getDraftInput().value = text;
  saveDraft();
}

/** @param {File[]} files */
function setAttachments(files) {
  attachments.set(getChatURL(), files);
  getElement("attached").replaceChildren(
    ...files.map((file) => {
      const chip = Object.assign(document.createElement("button"), { type: "button", className: "chip", ariaLabel: `Remove ${file.name}` });
      chip.append(Object.assign(document.createElement("span"), { className: "clip", textContent: file.name }), "×");
      chip.onclick = () => {
        setAttachments(getAttachments().filter((other) => other !== file));
        getDraftInput().focus();
      };
      return chip;
    }),
  );
}

/** @param {Iterable<File>} files */
export const attachFiles = (files) => setAttachments([...getAttachments(), ...files]);

export const getSelectedSetup = () => ({ mode: getSelect("mode").value, model: getSelect("model").value });

/** Clears the composer. Returns its content as a request body, and a function that restores it to the current composer. */
export function takeDraft() {
  const text = getDraftInput().value;
  const files = getAttachments();
  const body = new FormData();
  for (const [name, value] of Object.entries({ text, ...getSelectedSetup() })) body.set(name, value);
  for (const file of files) body.append("files", file);
  setDraft("");
  setAttachments([]);
  showCompletions([]);
  for (const name of setupFields) sessionStorage.removeItem(getSetupKey(name));
  return { body, restoreDraft: () => prependToDraft(text, files), isEmpty: !text.trim() && files.length === 0, ready: setupQueue };
}

/**
 * @param {string} text
 * @param {File[]} files
 */
function prependToDraft(text, files) {
  setDraft([text, getDraftInput().value].filter(Boolean).join("\n"));
  attachFiles(files);
}

/** @param {Element} link */
async function fetchAttachment(link) {
  const url = new URL(link.getAttribute("href") ?? "", location.href);
  return new File([await (await sendRequest(url.href)).blob()], url.searchParams.get("name") ?? "");
}

/** Moves the queued messages that Stop returned into the composer. The server keeps each until it is there. */
export async function restoreReturnedMessages() {
  const url = getChatURL();
  const page = await fetchDocument(url);
  for (const message of [...page.querySelectorAll(".queued.returned")].reverse()) {
    const files = await Promise.all([...message.querySelectorAll(".chips a")].map(fetchAttachment));
    if (url !== getChatURL()) return;
    prependToDraft(message.querySelector(".typed")?.textContent ?? "", files);
    await sendRequest(`${url}/withdraw`, new URLSearchParams({ queued: message.id.replace("queued-", "") }));
  }
}

/**
 * @param {string} name
 * @param {string} value
 */
function selectOption(name, value) {
  if (![...getSelect(name).options].some((option) => option.value === value)) getSelect(name).add(new Option(value, value));
  getSelect(name).value = value;
}

/** Shows the mode and the model that the server has, which another tab may have changed. */
function showSetup() {
  if (pendingSetupCount > 0 || getChatID() === "new") return;
  for (const name of setupFields) selectOption(name, getElement("chat-state").dataset[name] ?? "");
}

/** Saves a setup field after a delay. A mode that is only cycled through is skipped, because a running turn keeps the strictest mode. @param {string} name */
function saveSetup(name) {
  if (getChatID() === "new") return sessionStorage.setItem(getSetupKey(name), getSelect(name).value);
  const [url, state, select, value] = [getChatURL(), getElement("chat-state"), getSelect(name), getSelect(name).value];
  pendingSetupCount++;
  setupQueue = Promise.all([setupQueue, sleep(250)]).then(async () => {
    if (select.value === value) await sendRequest(`${url}/setup`, new URLSearchParams({ [name]: value })).then(() => (state.dataset[name] = value), showError);
    pendingSetupCount--;
    showSetup();
  });
}

/** A session can end without a sign-out in this tab, and the next person must not see its drafts. */
function discardOtherPersonsDrafts() {
  const person = getElement("chat").dataset.person ?? "";
  if (sessionStorage.getItem("person") === person) return;
  sessionStorage.clear();
  attachments.clear();
  sessionStorage.setItem("person", person);
}

export async function openComposer() {
  discardOtherPersonsDrafts();
  for (const name of setupFields) {
    const value = sessionStorage.getItem(getSetupKey(name));
    if (value !== null) selectOption(name, value);
  }
  if (!getDraftInput().value) getDraftInput().value = sessionStorage.getItem(getChatURL()) ?? "";
  getDraftInput().selectionStart = getDraftInput().value.length;
  attachFiles([]);
  const models = getSelect("model");
  otherModels ??= sendRequest(`${getElement("inbox").dataset.address}/models`).then((response) => response.json(), () => []);
  for (const { label, value } of await otherModels) {
    if (![...models.options].some((option) => option.value === value)) models.add(new Option(label, value));
  }
}

document.addEventListener("croft:chat-changed", showSetup);
delegateEvent("input", "#draft", saveDraft);
delegateEvent("change", "#mode, #model", (select) => saveSetup(select.id));

delegateEvent("change", "#files", (element) => {
  const input = /** @type {HTMLInputElement} */ (element);
  attachFiles(input.files ?? []);
  input.value = "";
});

// Office applications copy both text and an image of it. Prefer the text.
delegateEvent("paste", "#draft", (_, event) => {
  const pasted = event.clipboardData;
  if (!pasted?.files.length || (pasted.types.includes("text/html") && pasted.getData("text/plain"))) return;
  event.preventDefault();
  attachFiles(pasted.files);
});

delegateEvent("click", "[data-starter]", (link, event) => {
  event.preventDefault();
  setDraft(link.textContent ?? "");
  getDraftInput().focus();
});

delegateEvent("keydown", "#draft", (_, event) => {
  if (event.isComposing || event.keyCode === 229) return; // Safari has ended the composition by its last key
  if (handleCompletionKey(event)) return event.preventDefault();
  if (event.key === "Enter" && !event.shiftKey && !matchMedia("(pointer: coarse)").matches) {
    getDraftInput().form?.requestSubmit();
  } else if (event.key === "Tab" && event.shiftKey) {
    getSelect("mode").selectedIndex = (getSelect("mode").selectedIndex + 1) % getSelect("mode").length;
    saveSetup("mode");
  } else if (event.key === "Escape" && queryAll(":popover-open").length === 0) {
    (queryAll(".permission")[0] ?? getElement("scroller")).focus();
  } else return;
  event.preventDefault();
});
