// @ts-check
// The trusted parent of an artifact's frame. It relays the artifact's calls, and asks the viewer to confirm each hook answer.

/** @typedef {{version: string, data: string}} State */
/** @typedef {{code: string, message: string, hint?: string}} CallError */

// The send button starts disabled, so that a click meant for the artifact cannot confirm the dialog.
const CONFIRM_DELAY_MS = 700;
// Share links are rate-limited by IP address, so they poll less often.
const POLL_INTERVAL_MS = location.pathname.startsWith("/share/") ? 3000 : 300;

const queryElement = (/** @type {string} */ selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const sleep = (/** @type {number} */ ms) => new Promise((resolve) => setTimeout(resolve, ms));
const main = queryElement("main");
const dialog = /** @type {HTMLDialogElement} */ (queryElement("dialog"));
const sendButton = /** @type {HTMLButtonElement} */ (queryElement("#send"));
const frame = document.createElement("iframe");

/**
 * @param {Record<string, string>} fields
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>} the value; it rejects with a CallError
 */
async function callServer(fields, signal) {
  const response = await fetch(location.pathname, { method: "POST", body: new URLSearchParams(fields), redirect: "manual", signal });
  const fileType = response.headers.get("Croft-File-Type");
  if (fileType) return (await response.blob()).slice(0, undefined, fileType);
  if (response.headers.has("Retry-After")) return sleep(1000 + Math.random() * 2000).then(() => callServer(fields, signal));
  if (response.headers.get("Content-Type") !== "application/json") {
    if (response.status === 404 || response.type === "opaqueredirect") throw { code: "not_found", message: "this page is no longer open to you" };
    throw { code: response.status === 400 ? "limit_exceeded" : "unreachable", message: `Croft did not take the request (${response.status})` };
  }
  const { value, error } = await response.json();
  if (error) throw error;
  return value;
}

/** @param {{workflow: string, prompt: string}} question @param {string} answer JSON @returns {Promise<boolean>} */
function confirmAnswer(question, answer) {
  queryElement("#prompt").textContent = question.prompt;
  queryElement("#workflow").textContent = question.workflow;
  // Escape invisible and bidirectional format characters.
  queryElement("#answer").textContent = JSON.stringify(JSON.parse(answer), null, 2).replace(/\p{Cf}/gu, (c) => `\\u{${c.codePointAt(0)?.toString(16)}}`);
  sendButton.disabled = true;
  const enableTimer = setTimeout(() => (sendButton.disabled = false), CONFIRM_DELAY_MS);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      clearTimeout(enableTimer);
      resolve(dialog.returnValue === "send");
    };
  });
}

let isConfirming = false;

/** @param {string} run_id @param {string} hook @param {string} answer JSON */
async function answerHook(run_id, hook, answer) {
  if (isConfirming) throw { code: "cancelled", message: "another answer is waiting to be confirmed" };
  if (!navigator.userActivation.isActive) throw { code: "click_required", message: "croft.resume works only when a click calls it" };
  isConfirming = true;
  try {
    const value = JSON.stringify(JSON.parse(answer)); // so that what is sent is what is shown
    const question = await callServer({ call: "question", run_id, hook });
    if (!(await confirmAnswer(question, value))) throw { code: "cancelled", message: "the viewer did not confirm the answer" };
    return await callServer({ call: "resume", run_id, hook, value, step: question.step });
  } finally {
    isConfirming = false;
  }
}

/** @param {string} method @param {string[]} args */
async function relayCall(method, [first, second, third]) {
  if (method === "resume") return answerHook(first, second, third);
  if (!["query", "data", "file", "hooks"].includes(method)) throw { code: "invalid_argument", message: "croft has no such method" };
  return callServer({ call: method, name: first ?? "", params: second ?? "" });
}

/** @param {string} reason */
function stopArtifact(reason) {
  frame.remove();
  dialog.close();
  Object.assign(queryElement("#stopped"), { textContent: reason, hidden: false });
}

/** Long-polls only while the tab is visible, because browsers limit connections per origin. @param {State} knownState @param {() => void} changed */
async function watchChanges(knownState, changed) {
  for (; frame.isConnected; await sleep(POLL_INTERVAL_MS)) {
    if (document.hidden) continue;
    const hidden = new AbortController();
    document.onvisibilitychange = () => hidden.abort();
    try {
      const state = /** @type {State} */ (await callServer({ call: "wait", ...knownState }, hidden.signal));
      if (state.version !== knownState.version) return location.reload();
      if (state.data !== knownState.data) changed();
      knownState = state;
    } catch (error) {
      if (/** @type {CallError} */ (error).code === "not_found") return location.reload();
      await sleep(2000);
    }
  }
}

async function openArtifact() {
  frame.title = document.title;
  frame.setAttribute("sandbox", main.dataset.sandbox ?? "");
  frame.referrerPolicy = "no-referrer";
  frame.src = main.dataset.frame ?? "";
  await new Promise((resolve) => main.appendChild(frame).addEventListener("load", resolve, { once: true }));
  // The parent's frame-src controls where a frame may navigate. From here on, it allows nothing.
  document.head.append(Object.assign(document.createElement("meta"), { httpEquiv: "Content-Security-Policy", content: "frame-src 'none'" }));

  const { html, state } = await callServer({ call: "open" });
  const { port1: port, port2 } = new MessageChannel();
  port.onmessage = ({ data: { id, method, args } }) => {
    if (method === "leave") return stopArtifact("This page tried to go to another address, so Croft stopped it. Reload to open it again.");
    relayCall(method, Array.isArray(args) ? args.slice(0, 3).map(String) : []).then(
      (value) => port.postMessage({ id, value }),
      (error) => port.postMessage({ id, error: { code: typeof error.code === "string" ? error.code : "unreachable", message: error.message, hint: error.hint } }),
    );
  };
  frame.contentWindow?.postMessage(html, "*", [port2]); // an opaque origin cannot be named as the target
  await watchChanges(state, () => port.postMessage({ changed: true }));
}

queryElement("#cancel").onclick = () => dialog.close();
sendButton.onclick = (event) => event.isTrusted && dialog.close("send");
openArtifact().catch(() => stopArtifact("This page could not be loaded. Reload to try again."));

export {};
