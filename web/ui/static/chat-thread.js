// @ts-check
// Applies streamed updates to the open conversation, and scrolls to its end.

import { morphNode } from "./live.js";
import { queryAll, sendRequest, getChatURL, showError, fetchDocument, loadLazyFragments, delegateEvent, parseHTML, getElement, showToast } from "./chat-page.js";

/** @type {EventSource | undefined} */
let source;
let reconnectTimer = 0;
// autoScroll keeps the end of the conversation in view as it grows.
let autoScroll = true;
let lastTop = 0;

export function scrollToLatest() {
  autoScroll = true;
  getElement("scroller").scrollTop = getElement("scroller").scrollHeight;
  lastTop = getElement("scroller").scrollTop;
  getElement("to-latest").hidden = true;
}

function updateScrollState() {
  const scroller = getElement("scroller");
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 24;
  autoScroll = atEnd || (autoScroll && scroller.scrollTop >= lastTop);
  lastTop = scroller.scrollTop;
  getElement("to-latest").hidden = autoScroll || !getElement("messages");
}

const resizeObserver = new ResizeObserver(() => (autoScroll ? scrollToLatest() : updateScrollState()));

let lastPromptID = "";

/** Scrolls a new permission prompt into view, unless the user has scrolled far above it. */
function revealPermissionPrompt() {
  const prompt = queryAll(".permission")[0];
  if (!prompt || prompt.id === lastPromptID) return;
  lastPromptID = prompt.id;
  if (!autoScroll && prompt.getBoundingClientRect().top > innerHeight * 1.5) return;
  scrollToLatest();
  if (prompt.offsetHeight < getElement("scroller").clientHeight - 24) return;
  autoScroll = false;
  prompt.scrollIntoView();
}

/** @param {Iterable<Element>} elements */
function mergeElements(elements) {
  for (const updated of [...elements]) {
    const old = document.getElementById(updated.id);
    if (old) morphNode(old, updated);
    else if (updated.hasAttribute("data-n")) getElement("messages").append(updated);
  }
  loadLazyFragments();
  revealPermissionPrompt();
  document.dispatchEvent(new Event("croft:chat-changed"));
}

/** Opens the event stream. A hidden tab closes it, as in live.js, so new messages stay unread. */
function connectStream() {
  source?.close();
  clearTimeout(reconnectTimer);
  const chat = getElement("chat");
  if (!chat.dataset.from || document.hidden) return;
  source = new EventSource(`${getChatURL()}/live?from=${chat.dataset.from}`);
  source.onmessage = (/** @type {MessageEvent<string>} */ event) => {
    chat.dataset.from = event.lastEventId;
    const { reverts } = getElement("chat-state").dataset;
    mergeElements(parseHTML(JSON.parse(event.data)).body.children);
    if (getElement("chat-state").dataset.reverts !== reverts) reloadChanges().catch(showError);
  };
  source.addEventListener("gone", () => {
    delete chat.dataset.from;
    showError(new Error("This chat has been deleted."));
  });
  source.onerror = () => {
    const wasRefused = source?.readyState === EventSource.CLOSED;
    source?.close(); // the automatic retry would reuse the original "from" and reload every later message
    reconnectTimer = window.setTimeout(connectStream, wasRefused ? 5000 : 1000);
  };
}

export function openThread() {
  resizeObserver.disconnect();
  for (const element of queryAll("#scroller:has(.thread), #scroller .thread")) resizeObserver.observe(element);
  if (getElement("messages")) scrollToLatest();
  lastPromptID = "";
  revealPermissionPrompt();
  connectStream();
}

/** Reloads the messages with file changes after a revert, because the stream updates only the latest messages. */
async function reloadChanges() {
  const state = getElement("chat-state");
  const { reverts } = state.dataset;
  const numbers = queryAll("#messages > :has(.change, .turn-changes)").map((message) => Number(message.dataset.n)).filter((n) => n < Number(getElement("chat").dataset.from));
  if (numbers.length === 0) return;
  const page = await fetchDocument(`${getChatURL()}/messages?first=${numbers.at(0)}&last=${numbers.at(-1)}`);
  if (!state.isConnected || state.dataset.reverts !== reverts) return; // another chat is open, or a newer reload has started
  mergeElements([...page.querySelectorAll("#messages > [data-n]")].filter((message) => getElement(message.id)));
}

/** @param {HTMLElement} link */
async function loadEarlierMessages(link) {
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  const page = await fetchDocument(link.getAttribute("href") ?? "").catch(showError);
  link.ariaBusy = null;
  if (!page || !link.isConnected) return;
  const scroller = getElement("scroller");
  const fromEnd = scroller.scrollHeight - scroller.scrollTop;
  if (document.activeElement === link) scroller.focus();
  link.replaceWith(...(page.getElementById("messages")?.children ?? []));
  scroller.scrollTop = scroller.scrollHeight - fromEnd;
}

delegateEvent("scroll", "#scroller", (scroller, event) => {
  if (event.target !== scroller) return;
  updateScrollState();
  if (!autoScroll && lastTop < 400 && getElement("earlier")) void loadEarlierMessages(getElement("earlier"));
});

// Expanding a card stops the automatic scrolling.
delegateEvent("click", "#scroller summary", () => (autoScroll = false));
delegateEvent("click", "#to-latest", scrollToLatest);
delegateEvent("click", "#earlier", (link, event) => {
  event.preventDefault();
  autoScroll = false;
  void loadEarlierMessages(link);
});

delegateEvent("click", "[data-view]", (button) => localStorage.setItem("diff-view", (document.documentElement.dataset.diffs = button.dataset.view ?? "")));
document.documentElement.dataset.diffs = localStorage.getItem("diff-view") ?? "unified";

delegateEvent("click", "[data-patch]", (link, event) => {
  if (!navigator.clipboard) return; // on plain HTTP the link opens the patch instead
  event.preventDefault();
  sendRequest(link.getAttribute("href") ?? "")
    .then(async (response) => navigator.clipboard.writeText(await response.text()))
    .then(() => showToast("Patch copied"), showError);
});

document.addEventListener("visibilitychange", connectStream);
