// @ts-check
// Shortcuts: Ctrl+K searches as you type, and Ctrl+Enter sends an editor's form.

const dialog = /** @type {HTMLElement} */ (document.getElementById("finder"));
const form = /** @type {HTMLFormElement} */ (dialog.querySelector("form"));
const input = /** @type {HTMLInputElement} */ (dialog.querySelector("input"));
const results = /** @type {HTMLElement} */ (dialog.querySelector(".found"));
let debounceTimer = 0;

async function runSearch() {
  const q = input.value;
  const html = await fetch(`${form.action}?${new URLSearchParams({ q })}`, { headers: { "Croft-Refresh": "" } }).then((response) => response.text(), () => "");
  if (q !== input.value) return;
  const hits = new DOMParser().parseFromString(html, "text/html").getElementById("hits");
  results.replaceChildren(...(hits?.children ?? ["Croft did not answer. Press Enter to try again."]));
}

input.addEventListener("input", () => {
  clearTimeout(debounceTimer);
  debounceTimer = window.setTimeout(runSearch, 120);
});

dialog.addEventListener("keydown", (event) => {
  if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
  event.preventDefault();
  const focusable = [input, ...results.querySelectorAll("a")];
  const next = focusable.findIndex((element) => element === document.activeElement) + (event.key === "ArrowDown" ? 1 : -1);
  focusable.at(next % focusable.length)?.focus();
});

document.addEventListener("keydown", (event) => {
  if (!(event.ctrlKey || event.metaKey) || event.shiftKey || event.altKey) return;
  if (event.key === "k") {
    event.preventDefault();
    if (!dialog.togglePopover()) return;
    input.focus();
    input.select();
  } else if (event.key === "Enter" && event.target instanceof HTMLTextAreaElement && "submits" in event.target.dataset) {
    event.target.form?.requestSubmit();
  }
});
