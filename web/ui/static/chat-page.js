// @ts-check
// Helpers shared by the chats page's scripts: element lookup, requests, errors and toasts.

import { morphChildren } from "./live.js";

/** @param {string} id */
export const getElement = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} selector */
export const queryAll = (selector) => [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(selector))];

export const getChatID = () => getElement("chat").dataset.chat ?? "";
export const getChatURL = () => getElement("chat").dataset.address ?? "";
export const getDraftInput = () => /** @type {HTMLTextAreaElement} */ (getElement("draft"));

/**
 * Handles an event on current and future matches of selector, because opening a chat replaces the elements.
 * @template {keyof DocumentEventMap} Name
 * @param {Name} name
 * @param {string} selector
 * @param {(element: HTMLElement, event: DocumentEventMap[Name]) => unknown} handle
 */
export function delegateEvent(name, selector, handle) {
  /** @param {DocumentEventMap[Name]} event */
  const listener = (event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    if (element instanceof HTMLElement) handle(element, event);
  };
  document.addEventListener(name, listener, true);
}

/** @param {string} html */
export function parseHTML(html) {
  const page = new DOMParser().parseFromString(html.startsWith("<!") ? html : `<body>${html}`, "text/html");
  document.dispatchEvent(new CustomEvent("croft:fetched", { detail: page }));
  return page;
}

/**
 * Sends a GET, or a POST if body is given. On failure it throws an Error with a message for the user.
 * @param {string} url
 * @param {FormData | URLSearchParams} [body]
 */
export async function sendRequest(url, body) {
  const request = fetch(url, { method: body ? "POST" : "GET", body, headers: { "Croft-Refresh": "" }, redirect: "manual" });
  const response = await request.catch(() => Promise.reject(new Error("Croft did not answer. Try again in a moment.")));
  if (response.ok) return response;
  if (response.type === "opaqueredirect") throw new Error("You are signed out. Reload the page to sign in.");
  const text = await response.text();
  const isPage = response.headers.get("Content-Type")?.startsWith("text/html");
  throw new Error((isPage ? parseHTML(text).querySelector("main p")?.textContent : text) || "That did not work.");
}

/** @param {string} url */
export const fetchDocument = async (url) => parseHTML(await (await sendRequest(url)).text());

/** Shows error in the open dialog or the visible pane. Without an error, it clears the message. @param {unknown} [error] */
export function showError(error) {
  for (const old of queryAll(".refusal")) old.remove();
  const banner = getElement("chat-problem");
  banner.hidden = true;
  if (!(error instanceof Error)) return;
  const container = queryAll(".chats .dialog:popover-open").at(-1) ?? (getElement("composer").checkVisibility() ? undefined : getElement("inbox"));
  const errorElement = container ? /** @type {HTMLElement} */ (banner.cloneNode(true)) : banner;
  if (container) {
    errorElement.removeAttribute("id");
    errorElement.classList.add("refusal");
    container.append(errorElement);
  }
  errorElement.lastElementChild?.replaceChildren(error.message);
  errorElement.hidden = false;
}

/** @param {string} text */
export function showToast(text) {
  for (const old of queryAll(".toast")) old.remove();
  if (text) document.body.append(Object.assign(document.createElement("p"), { className: "toast", role: "status", textContent: text }));
}

/** @type {WeakMap<HTMLElement, string>} */
const loadedURLs = new WeakMap();

/** Loads each visible data-src element whose URL has not been loaded yet. */
export function loadLazyFragments() {
  for (const element of queryAll("[data-src]")) {
    const url = element.dataset.src ?? "";
    if (loadedURLs.get(element) === url || !element.checkVisibility()) continue;
    loadedURLs.set(element, url);
    fetchDocument(url).then((page) => {
      if (loadedURLs.get(element) !== url) return;
      morphChildren(element, page.body);
      loadLazyFragments();
    }, () => loadedURLs.delete(element));
  }
}

document.addEventListener("toggle", loadLazyFragments, true);
