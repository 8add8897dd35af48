// @ts-check
// Runs in an artifact's frame before its markup: it disables the APIs that CSP cannot block, and defines window.croft.

/**
 * WebRTC reaches the network whatever the policy says. It is removed here, so the page must not
 * get a fresh window, where it would be back: a nested frame's inline document is refused, in
 * markup, behind an XML entity, and in pieces through document.write.
 * @returns {((html: string) => string) | undefined} what marks the page's own markup as checked; undefined without Trusted Types
 */
function removePeerConnections() {
  for (const name of Object.getOwnPropertyNames(window)) {
    if (/^(webkit|moz)?RTC|^XSLTProcessor$/.test(name)) Reflect.deleteProperty(window, name);
  }
  // Bound now, because the artifact can modify the prototypes.
  const findNestedDocument = RegExp.prototype.exec.bind(/srcdoc\s*=|<!entity/i);
  const findUnsafeSink = RegExp.prototype.exec.bind(/srcdoc|write/);
  /** @type {(html: string, type?: string, sink?: string) => string} */
  const createHTML = (html, _type, sink = "") => {
    if (findNestedDocument(html) || findUnsafeSink(sink)) throw new TypeError("a hosted page cannot use srcdoc, XML entities or document.write");
    return html;
  };
  const identity = (/** @type {string} */ text) => text;
  const policy = Reflect.get(window, "trustedTypes")?.createPolicy("default", { createHTML, createScript: identity, createScriptURL: identity });
  return policy && ((html) => policy.createHTML(html));
}

/** @param {MessagePort} shell */
function createClient(shell) {
  /** @type {Map<number, {resolve: (value: unknown) => void, reject: (error: Error) => void}>} */
  const pendingCalls = new Map();
  const changes = new EventTarget();
  let lastID = 0;
  shell.onmessage = ({ data: { id, value, error, changed } }) => {
    if (changed) changes.dispatchEvent(new Event("change"));
    else if (error) pendingCalls.get(id)?.reject(Object.assign(new Error(error.message), error));
    else pendingCalls.get(id)?.resolve(value);
    pendingCalls.delete(id);
  };
  /** @type {(method: string, ...args: string[]) => Promise<unknown>} */
  const callShell = (method, ...args) =>
    new Promise((resolve, reject) => {
      pendingCalls.set(++lastID, { resolve, reject });
      shell.postMessage({ id: lastID, method, args });
    });
  return Object.freeze({
    query: (/** @type {string} */ name, /** @type {unknown} */ params) => callShell("query", name, JSON.stringify(params ?? [])),
    data: (/** @type {string} */ name) => callShell("data", name),
    file: (/** @type {string} */ name) => callShell("file", name),
    hooks: () => callShell("hooks"),
    resume: (/** @type {string} */ run, /** @type {string} */ hook, /** @type {unknown} */ value) => callShell("resume", run, hook, JSON.stringify(value ?? null)),
    onchange(/** @type {() => void} */ fn) {
      const listener = () => fn();
      changes.addEventListener("change", listener);
      return () => changes.removeEventListener("change", listener);
    },
  });
}

/** Navigating would make the shell stop the artifact. @param {MouseEvent} event */
function preventNavigation(event) {
  const link = event.target instanceof Element && event.target.closest("a[href]");
  if (link && !link.getAttribute("href")?.startsWith("#")) event.preventDefault();
}

/** @param {MessageEvent<string>} event */
function loadArtifact({ source, origin, data: html, ports: [shell] }) {
  if (source !== parent || origin !== new URL(location.href).origin || !shell) return;
  const toTrustedHTML = removePeerConnections();
  if (!toTrustedHTML) {
    document.body.textContent = "This page cannot be shown: this browser lacks Trusted Types, which Croft needs to isolate it. Update the browser.";
    return;
  }
  Object.assign(window, { croft: createClient(shell) });
  document.open(); // which also removes every listener, this one included
  addEventListener("click", preventNavigation);
  addEventListener("submit", (event) => /** @type {HTMLFormElement} */ (event.target).method === "dialog" || event.preventDefault());
  addEventListener("pagehide", (event) => event.persisted || shell.postMessage({ method: "leave" }));
  try {
    document.write(toTrustedHTML("<!doctype html>" + html));
  } catch (error) {
    document.write(toTrustedHTML(`<!doctype html><p>This page cannot be shown: ${/** @type {Error} */ (error).message}.`));
  }
  document.close();
}

addEventListener("message", loadArtifact);

export {};
