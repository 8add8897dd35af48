// The toLocale… methods and localeCompare. goja's own ignore their arguments.
import { collator, format, type Locales, numberText, type Options, requestOf } from "./intl";
import { install } from "./native";

const dateFields = ["weekday", "year", "month", "day", "dateStyle"];
const timeFields = ["dayPeriod", "hour", "minute", "second", "fractionalSecondDigits", "timeStyle"];
const wholeDate = { year: "numeric", month: "numeric", day: "numeric" };
const wholeTime = { hour: "numeric", minute: "numeric", second: "numeric" };

/** The method writes `defaults` unless one of `fields` is asked for. */
const dateMethod = (fields: string[], defaults: Options, foreignStyle?: string) =>
  function (this: Date, locales: Locales, options: Options): string {
    const time = this.getTime();
    if (Number.isNaN(time)) return "Invalid Date";
    if (foreignStyle && options?.[foreignStyle] !== undefined) throw new TypeError(`this method does not take ${foreignStyle}; use toLocaleString`);
    const asked = fields.some((field) => options?.[field] !== undefined);
    return format(...requestOf("DateTimeFormat", locales, asked ? options : { ...options, ...defaults }), [String(time)]);
  };

install(Date.prototype, {
  toLocaleString: dateMethod([...dateFields, ...timeFields], { ...wholeDate, ...wholeTime }),
  toLocaleDateString: dateMethod(dateFields, wholeDate, "timeStyle"),
  toLocaleTimeString: dateMethod(timeFields, wholeTime, "dateStyle"),
});

for (const prototype of [Number.prototype, BigInt.prototype]) {
  install(prototype, {
    toLocaleString(this: number | bigint, locales: Locales, options: Options): string {
      return format(...requestOf("NumberFormat", locales, options), [numberText(this.valueOf())]);
    },
  });
}

for (const prototype of [Array.prototype, Object.getPrototypeOf(Uint8Array.prototype)]) {
  install(prototype, {
    toLocaleString(this: any[], locales: Locales, options: Options): string {
      return Array.from(this, (item) => item?.toLocaleString(locales, options)).join();
    },
  });
}

install(String.prototype, {
  localeCompare(this: string, other: unknown, locales: Locales, options: Options): number {
    return collator(locales, options).compare(this, other);
  },
});

// No supported locale has case rules of its own, so these only validate the locale.
for (const method of ["toLowerCase", "toUpperCase"] as const) {
  install(String.prototype, {
    [method.replace("to", "toLocale")](this: string, locales: Locales): string {
      collator(locales, undefined);
      return this[method]();
    },
  });
}
