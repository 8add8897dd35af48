// @ts-check
// Progressive enhancement: every page works without this file.

/** @param {MouseEvent} event */
async function copyToClipboard(event) {
  const button = event.target instanceof Element && event.target.closest("button[data-copy]");
  if (!button) return;
  await navigator.clipboard.writeText(button.previousElementSibling?.textContent ?? "");
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

/** @type {Record<string, Intl.DateTimeFormat>} */
const formats = {
  date: new Intl.DateTimeFormat(undefined, { dateStyle: "medium" }),
  moment: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" }),
  clock: new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" }),
  full: new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "long" }),
};
const relativeFormat = new Intl.RelativeTimeFormat("en", { style: "narrow" });

/** @param {Date} at */
function formatRelativeTime(at) {
  const minutes = (at.getTime() - Date.now()) / 60_000;
  const distance = Math.abs(minutes);
  if (distance < 1) return minutes > 0.1 ? "in under a minute" : "just now";
  if (distance < 59.5) return relativeFormat.format(Math.round(minutes), "minute");
  if (distance < 23.5 * 60) return relativeFormat.format(Math.round(minutes / 60), "hour");
  return distance < 7 * 1440 ? relativeFormat.format(Math.round(minutes / 1440), "day") : formats.date.format(at);
}

/** @param {HTMLTimeElement} time */
function localizeTime(time) {
  const at = new Date(time.dateTime);
  time.title = formats.full.format(at);
  time.textContent = time.dataset.show === "relative" ? formatRelativeTime(at) : formats[time.dataset.show ?? "moment"].format(at);
}

/** @param {Document} page */
function enhancePage(page) {
  page.querySelectorAll("time").forEach(localizeTime);
  for (const button of /** @type {NodeListOf<HTMLElement>} */ (page.querySelectorAll("button[data-copy]"))) {
    button.hidden = !navigator.clipboard; // unavailable on plain HTTP
  }
}

/**
 * A double click would use a single-use link twice, and show the second response.
 * @param {SubmitEvent} event
 */
function preventDoubleSubmit(event) {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.hasAttribute("aria-busy")) event.preventDefault();
  form.setAttribute("aria-busy", "true");
  setTimeout(() => form.removeAttribute("aria-busy"), 3000); // some responses do not navigate
}

enhancePage(document);
setInterval(() => enhancePage(document), 30_000);
document.addEventListener("croft:fetched", (event) => enhancePage(/** @type {CustomEvent<Document>} */ (event).detail));
document.addEventListener("click", copyToClipboard);
document.addEventListener("submit", preventDoubleSubmit);

// sessionStorage holds the chat drafts.
for (const form of document.querySelectorAll('form[action="/signout"]')) form.addEventListener("submit", () => sessionStorage.clear());

// Scroll a wide graph to the node where its run stopped, or else to its first node.
for (const frame of document.querySelectorAll(".graph")) {
  const node = frame.querySelector(".node:is(.is-failed, .is-in_doubt, .is-waiting)") ?? frame.querySelector(".node");
  const first = node?.getBoundingClientRect();
  const box = frame.getBoundingClientRect();
  if (first) frame.scrollLeft = first.x + first.width / 2 - box.x - box.width / 2;
}

// On a phone, a row of tabs starts with the current one in view.
for (const tab of document.querySelectorAll(':is(.nav, .tabs) > [aria-current="page"]')) {
  const box = tab.getBoundingClientRect();
  tab.parentElement?.scrollBy(box.x + box.width / 2 - innerWidth / 2, 0);
}

// Select a rejected code, so that typing replaces it.
/** @type {HTMLInputElement | null} */ (document.querySelector("input.code"))?.select();

// Reloading must not post the form again and make a second secret.
if (document.querySelector("[data-shown-once]")) history.replaceState(null, "", location.href);
