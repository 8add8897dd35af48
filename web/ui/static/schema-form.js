// @ts-check
// Converts a form's times to the viewer's time zone. Without this file they are in UTC, and labelled so.

/** @param {HTMLInputElement} zone */
function applyLocalTimeZone(zone) {
  if (zone.value || !zone.form) return; // a form that is shown again has its zone
  zone.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
  for (const label of zone.form.querySelectorAll("[data-zone]")) label.textContent = zone.value;
  for (const input of /** @type {NodeListOf<HTMLInputElement>} */ (zone.form.querySelectorAll("[type=datetime-local]"))) {
    if (!input.value) continue;
    const at = new Date(input.value + "Z");
    input.defaultValue = new Date(at.getTime() - at.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
  }
}

/** @type {NodeListOf<HTMLInputElement>} */ (document.querySelectorAll('input[name=":zone"]')).forEach(applyLocalTimeZone);

export {};
