// @ts-check
// A new schedule starts in the viewer's time zone.

const zone = /** @type {HTMLInputElement} */ (document.querySelector("[name=timezone]"));
zone.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
