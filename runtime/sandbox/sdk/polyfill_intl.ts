import { collator, format, type Locales, numberText, type Options, type Request, requestOf } from "./intl";
import { install, native } from "./native";

const resolve = native<(...request: Request) => object>("intl.resolve", RangeError);
const parts = native<(...args: [...Request, string[]]) => object[]>("intl.parts", RangeError);
const supported = native<(tags: string[]) => string[]>("intl.supported", RangeError);

const lacking = (name: string, instead: string) =>
  function (): never {
    throw new RangeError(`${name} is not supported; ${instead}`);
  };

/** Makes a class, which also works without new. Its methods are bound, as in `prices.map(money.format)`. */
function intlClass(methods: (locales: Locales, options: Options) => Record<string, unknown>): unknown {
  function Class(locales: Locales, options: Options): object {
    const instance = Object.create((new.target ?? Class).prototype);
    install(instance, methods(locales, options));
    return instance;
  }
  Class.supportedLocalesOf = (locales: Locales): string[] => supported([locales ?? []].flat());
  return Class;
}

/** `texts` turns the arguments of format into what the worker takes. */
const formatter = (name: string, texts: (...args: any[]) => string[]): unknown =>
  intlClass((locales, options) => {
    const request = requestOf(name, locales, options);
    const resolved = resolve(...request);
    return {
      resolvedOptions: () => ({ ...resolved }),
      [name === "PluralRules" ? "select" : "format"]: (...args: unknown[]) => format(...request, texts(...args)),
      formatToParts: (...args: unknown[]) => parts(...request, texts(...args)),
      formatRange: lacking("formatRange", "format each end"),
    };
  });

const classes = {
  NumberFormat: formatter("NumberFormat", (value) => [numberText(value)]),
  DateTimeFormat: formatter("DateTimeFormat", (date = Date.now()) => [String(new Date(Number(date)).getTime())]),
  RelativeTimeFormat: formatter("RelativeTimeFormat", (count, unit) => [numberText(Number(count)), String(unit)]),
  ListFormat: formatter("ListFormat", (items = []) => Array.from(items, String)),
  PluralRules: formatter("PluralRules", (count) => [numberText(Number(count))]),
  Collator: intlClass((locales, options) => {
    const { compare, resolved } = collator(locales, options);
    return { compare, resolvedOptions: () => ({ ...resolved }) };
  }),
};

const intl = {};
install(intl, classes);
for (const name of ["DisplayNames", "DurationFormat", "Locale", "Segmenter", "getCanonicalLocales", "supportedValuesOf"]) {
  install(intl, { [name]: lacking(`Intl.${name}`, `Intl has ${Object.keys(classes).join(", ")}`) });
}
install(globalThis, { Intl: intl });
