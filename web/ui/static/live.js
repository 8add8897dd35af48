// @ts-check
// Keeps a page up to date. Give an element an id and data-live="run workflow", and it is fetched again
// whenever a table whose name starts with one of those words changes. Children with ids keep their
// identity as they move; a form with an id, once drawn, is left as the viewer has it.

const stream = document.getElementById("live")?.dataset.stream;

/** @type {EventSource | undefined} */
let source;
let stale = false;
let refreshing = false;
let gone = false;

const getLiveRegions = () => [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-live]"))];

// After a rejected form, the location is that form's action.
const rejectedForm = [...document.forms].find((form) => form.getAttribute("action")?.split("?")[0] === location.pathname);

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @param {"" | "lost" | "gone"} state */
function showStreamState(state) {
  for (const line of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("#live > *"))) line.hidden = line.dataset.state !== state;
}

/** A form's control named "id" would hide the property. @param {Node} node */
const getNodeID = (node) => (node instanceof Element && node.getAttribute("id")) || "";

/**
 * @param {Node} old
 * @param {Node} updated
 */
export function morphNode(old, updated) {
  if (!(old instanceof Element && updated instanceof Element)) {
    if (old.nodeValue !== updated.nodeValue) old.nodeValue = updated.nodeValue;
    return;
  }
  if (old.isEqualNode(updated) || (old instanceof HTMLFormElement && getNodeID(old))) return;
  for (const name of new Set([...old.getAttributeNames(), ...updated.getAttributeNames()])) {
    const value = updated.getAttribute(name);
    if (name === "open" || name === "aria-busy" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (!updated.hasAttribute("data-src")) morphChildren(old, updated); // a data-src element is loaded lazily
}

/**
 * @param {Element} parent
 * @param {Element} updated
 */
export function morphChildren(parent, updated) {
  /** @param {Node} node */
  const getNodeKey = (node) => `${node.nodeName}#${getNodeID(node)}`;
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const child of parent.childNodes) unused.set(getNodeKey(child), [...(unused.get(getNodeKey(child)) ?? []), child]);
  const children = [...updated.childNodes].map((child) => {
    const old = unused.get(getNodeKey(child))?.shift();
    if (old) morphNode(old, child);
    return old ?? child;
  });
  for (const child of [...unused.values()].flat()) child.remove();

  // Moving an element removes its focus and closes its popover, so the focused child stays and the others move.
  const anchor = children.find((child) => child.contains(document.activeElement) && child.parentNode === parent);
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next || child === anchor) next = child.nextSibling;
    else parent.insertBefore(child, next);
  }
}

async function fetchPage() {
  const inUse = [...document.querySelectorAll("[data-live] details[id]:is([open], :focus-within)")].slice(0, 20);
  // After a rejected form, the location is the form's action, so data-page takes priority.
  const url = getLiveRegions().find((region) => region.dataset.page)?.dataset.page ?? location.href;
  const response = await fetch(url, { headers: { "Croft-Refresh": inUse.map(getNodeID).join(" ") }, redirect: "manual" });
  if (response.status === 404 || response.type === "opaqueredirect") {
    gone = true;
    source?.close();
    return showStreamState("gone");
  }
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  document.dispatchEvent(new CustomEvent("croft:fetched", { detail: page }));
  for (const region of getLiveRegions()) {
    const updated = page.getElementById(region.id);
    if (updated) morphNode(region, updated);
  }
  if (rejectedForm?.isConnected === false) document.getElementById("problem")?.remove();
}

/** Refetches the page, one request at a time. It then waits twice the request's duration, so a busy server gets fewer requests. */
export async function refreshPage() {
  stale = true;
  if (refreshing) return;
  refreshing = true;
  while (stale && !gone && !document.hidden) {
    stale = false;
    const startedAt = performance.now();
    await fetchPage().catch(() => {
      stale = true;
      return sleep(1000);
    });
    await sleep(Math.min(2 * (performance.now() - startedAt), 2000));
  }
  refreshing = false;
}

/** Opens the event stream. A hidden tab closes it, because HTTP/1.1 browsers allow six connections per origin. */
function connectStream() {
  source?.close();
  if (!stream || gone || document.hidden || getLiveRegions().length === 0) return;
  source = new EventSource(stream);
  source.onopen = () => {
    showStreamState("");
    void refreshPage(); // picks up changes made while disconnected
  };
  source.onmessage = (/** @type {MessageEvent<string>} */ event) => {
    const topics = getLiveRegions().flatMap((region) => region.dataset.live?.split(" ") ?? []);
    if (event.data.split(" ").some((table) => topics.some((topic) => table.startsWith(topic)))) void refreshPage();
  };
  source.onerror = () => {
    showStreamState("lost");
    if (source?.readyState !== EventSource.CLOSED) return; // the browser tries again by itself
    void refreshPage(); // checks whether the page still exists
    setTimeout(connectStream, 2000);
  };
}

document.addEventListener("visibilitychange", connectStream);
connectStream();
