// @ts-check
// The chats page: it opens chats and sends forms without leaving the page, and takes dropped files.

import { morphNode, refreshPage } from "./live.js";
import { attachFiles, getSelectedSetup, openComposer, restoreReturnedMessages, takeDraft } from "./chat-composer.js";
import { queryAll, sendRequest, getChatURL, getChatID, showError, getDraftInput, fetchDocument, delegateEvent, getElement, showToast } from "./chat-page.js";
import { openThread, scrollToLatest } from "./chat-thread.js";
import "./chat-keys.js";

/** live.js keeps the inbox up to date from this address. @param {Record<string, string>} changes */
function showInbox(changes) {
  const url = new URL(getElement("inbox-source").dataset.page ?? "", location.href);
  for (const [name, value] of Object.entries(changes)) url.searchParams.set(name, value);
  getElement("inbox-source").dataset.page = url.href;
  void refreshPage();
}

/** Skips touch devices, where focus would open the keyboard over the messages. */
function focusComposer() {
  if (!matchMedia("(pointer: coarse)").matches) getDraftInput().focus();
}

function initializeChat() {
  openThread();
  void openComposer();
  focusComposer();
}

let requestedURL = "";

/**
 * @param {string} url
 * @param {{isBack?: boolean, keepsDraft?: boolean}} [options]
 */
async function navigateToChat(url, { isBack, keepsDraft } = {}) {
  requestedURL = url;
  const page = await fetchDocument(url).catch(() => location.assign(url));
  const chat = page?.getElementById("chat");
  if (!page || !chat || requestedURL !== url) return;
  const carriedDraft = keepsDraft ? takeDraft() : undefined;
  if (!isBack) history.pushState(null, "", url);
  document.title = page.title;
  morphNode(getElement("theme"), page.getElementById("theme") ?? getElement("theme"));
  for (const unused of chat.querySelectorAll("noscript")) unused.remove();
  getElement("chat").replaceWith(chat);
  initializeChat();
  carriedDraft?.restoreDraft();
  showInbox({ chat: getChatID() });
}

/**
 * @param {string} url
 * @param {FormData | URLSearchParams} body
 */
async function postForm(url, body) {
  const from = getChatURL();
  const { headers } = await sendRequest(url, body);
  showError();
  showToast(decodeURIComponent(headers.get("Croft-Notice") ?? ""));
  const next = headers.get("Croft-Location") ?? from;
  if (next !== from && from === getChatURL()) await navigateToChat(next, { keepsDraft: url.startsWith(from) && getChatID() === "new" });
}

async function sendMessage() {
  const url = getChatURL();
  const { body, restoreDraft, isEmpty, ready } = takeDraft();
  if (isEmpty) return;
  scrollToLatest();
  await ready;
  await postForm(url, body).catch((error) => {
    restoreDraft();
    throw error;
  });
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} submitter
 */
async function submitForm(form, submitter) {
  const url = form.getAttribute("action") ?? "";
  const fields = new FormData(form, submitter);
  if (getChatID() === "new") for (const [name, value] of Object.entries(getSelectedSetup())) fields.set(name, value);
  const wasAnswering = form.closest(".permission")?.contains(document.activeElement);
  const dialog = form.closest("[popover]");
  await postForm(url, form.enctype === "multipart/form-data" ? fields : new URLSearchParams([...fields].map(([name, value]) => [name, String(value)])));
  form.reset();
  if (dialog?.id !== "sources") for (const popover of queryAll(":popover-open")) popover.hidePopover();
  if (wasAnswering) focusComposer();
  if (form.id === "stop-turn") await restoreReturnedMessages();
}

delegateEvent("submit", ".chats form", async (element, event) => {
  event.preventDefault();
  event.stopPropagation();
  const form = /** @type {HTMLFormElement} */ (element);
  if (form.method === "get" || form.ariaBusy) return;
  form.ariaBusy = "true";
  await (form === getElement("composer") ? sendMessage() : submitForm(form, event.submitter)).catch(showError);
  form.ariaBusy = null;
});

delegateEvent("click", "a[data-go]", (link, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  void navigateToChat(link.getAttribute("href") ?? "");
});

/**
 * The connection form returns to a stored chat, so a new chat with a mode, a model or a draft is stored first.
 * @param {HTMLElement} link
 * @param {MouseEvent} event
 */
async function openConnectionForm(link, event) {
  const { mode, model } = getSelectedSetup();
  if (getChatID() !== "new" || event.button > 1 || (mode === "ask" && !model && !getDraftInput().value)) return;
  event.preventDefault();
  const url = new URL(link.getAttribute("href") ?? "", location.href);
  await postForm(`${getChatURL()}/setup`, new URLSearchParams({ mode, model }));
  url.searchParams.set("chat", getChatID());
  location.assign(url);
}

for (const name of /** @type {const} */ (["click", "auxclick"])) {
  delegateEvent(name, ".new-sources a, #connect-model", (link, event) => openConnectionForm(link, event).catch(showError));
}

delegateEvent("click", "#chat-problem", () => getSelection()?.isCollapsed && showError());

delegateEvent("input", "#inbox-filter", (form) => {
  const fields = new FormData(/** @type {HTMLFormElement} */ (form));
  showInbox({ q: String(fields.get("q")), show: String(fields.get("show")), limit: "" });
});

delegateEvent("click", "#more-chats", (link, event) => {
  event.preventDefault();
  showInbox({ limit: new URL(link.getAttribute("href") ?? "", location.href).searchParams.get("limit") ?? "" });
});

delegateEvent("dragover", "#inbox, #chat", (pane, event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  pane.classList.add("dropping");
});
delegateEvent("dragleave", "#inbox, #chat", (pane) => pane.classList.remove("dropping"));
delegateEvent("drop", "#inbox, #chat", async (pane, event) => {
  const files = [...(event.dataTransfer?.files ?? [])];
  if (files.length === 0) return;
  event.preventDefault();
  pane.classList.remove("dropping");
  if (pane.id === "chat") return attachFiles(files);
  for (const file of files) {
    const body = new FormData();
    body.set("archive", file);
    await postForm(`${pane.dataset.address}/import`, body).catch(showError);
  }
});

document.addEventListener("croft:chat-changed", () => (document.title = `${queryAll("#chat-head h1")[0].textContent} · Croft`));

// A link within the page, such as the one that skips to the content, opens nothing.
addEventListener("popstate", () => location.pathname !== getChatURL() && !location.hash && navigateToChat(location.pathname + location.search, { isBack: true }));
initializeChat();
