import { type Part, patternOf, Pool, range, table } from "./patterns.ts";

type Options = Intl.NumberFormatOptions;

const widths = ["long", "short", "narrow"] as const;
const digitTypes = ["integer", "group", "decimal", "fraction"];

/** The first run of parts of these types, with the literals inside it, becomes {number}. */
function numberPattern(parts: Part[], types = digitTypes, blank = ""): string {
  const inside = (part: Part): boolean => types.includes(part.type);
  const first = parts.findIndex(inside);
  const merged = first < 0 ? parts : parts.toSpliced(first, parts.findLastIndex(inside) - first + 1, { type: "number", value: "" });
  return patternOf(merged, ({ type, value }) => (type === "number" || type === blank ? type : `${type}:${value}`));
}

/** A pattern for each plural form that differs from "other". */
function plurals(pattern: (count: number) => string): Record<string, string> {
  const other = pattern(5);
  const forms = Object.entries({ one: pattern(1), many: pattern(1e6) }).filter(([, form]) => form !== other);
  return { ...Object.fromEntries(forms), other };
}

function knownCurrencies(): string[] {
  const letters = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"];
  const names = new Intl.DisplayNames("en", { type: "currency", fallback: "none" });
  return letters.flatMap((a) => letters.flatMap((b) => letters.map((c) => a + b + c))).filter((code) => names.of(code));
}

export function numberData(locale: string): object {
  const parts = (options: Options, n: number): Part[] => new Intl.NumberFormat(locale, options).formatToParts(n);
  const symbol = (type: string, n: number, options: Options = {}): string => parts(options, n).find((part) => part.type === type)!.value;
  const layouts = new Pool<object>();

  function layout(options: Options): number {
    const signs = (more: Options): string[] =>
      [5e6, Infinity]
        .flatMap((n) => [parts({ ...options, ...more }, n), parts({ ...options, ...more }, -n), parts({ ...options, ...more, signDisplay: "always" }, n)])
        .map((found) => numberPattern(found, [...digitTypes, "compact", "infinity"], "currency"));
    return layouts.add({ standard: signs({}), accounting: signs({ currencySign: "accounting" }), compact: signs({ notation: "compact" }) });
  }

  const named = (options: Options): object => plurals((n) => numberPattern(parts({ ...options, maximumFractionDigits: 0 }, n)));

  function currency(code: string): object {
    const options: Options = { style: "currency", currency: code };
    return {
      digits: new Intl.NumberFormat(locale, options).resolvedOptions().maximumFractionDigits,
      name: named({ ...options, currencyDisplay: "name" }),
      signs: table(["symbol", "narrowSymbol", "code"] as const, (currencyDisplay) => (
        { text: symbol("currency", 1, { ...options, currencyDisplay }), layout: layout({ ...options, currencyDisplay }) })),
    };
  }

  const compact = (options: Options): object[] => range(0, 20).map((magnitude) => {
    const at = (n: number): Part[] => parts({ ...options, notation: "compact", useGrouping: false, signDisplay: "never" }, Number(`${n}e${magnitude}`));
    const suffix = (n: number): string =>
      numberPattern(at(n).filter((part, i, all) => part.type === "literal" ? all[i + 1]?.type === "compact" : part.type !== "currency"));
    const shift = magnitude + 1 - at(5).find((part) => part.type === "integer")!.value.length;
    return { shift, forms: { exactlyOne: suffix(1), one: suffix(-1), other: suffix(5) } };
  });

  const units = [...Intl.supportedValuesOf("unit"), "kilometer-per-hour", "mile-per-hour", "meter-per-second"];
  return {
    symbols: { group: symbol("group", 1e6), decimal: symbol("decimal", 0.5), nan: symbol("nan", NaN), infinity: symbol("infinity", Infinity) },
    styles: { decimal: layout({}), percent: layout({ style: "percent" }) },
    currencies: table([...knownCurrencies(), "ZZZ"], currency), // ZZZ stands for every code that ICU does not know
    layouts: layouts.values,
    compact: { short: compact({}), long: compact({ compactDisplay: "long" }), currency: compact({ style: "currency", currency: "EUR" }) },
    units: table(units, (unit) => table(widths, (unitDisplay) => named({ style: "unit", unit, unitDisplay }))),
  };
}

export function wordData(locale: string): object {
  function relative(style: (typeof widths)[number], unit: Intl.RelativeTimeFormatUnit): object {
    const counted = new Intl.RelativeTimeFormat(locale, { style });
    const idiomatic = new Intl.RelativeTimeFormat(locale, { style, numeric: "auto" });
    const idioms = range(-2, 2).map((n) => [n, idiomatic.format(n, unit)] as const).filter(([n, text]) => text !== counted.format(n, unit));
    const direction = (sign: number): object => plurals((n) => numberPattern(counted.formatToParts(sign * n, unit)));
    return { past: direction(-1), future: direction(1), idioms: Object.fromEntries(idioms) };
  }

  function list(type: Intl.ListFormatType, style: Intl.ListFormatStyle): object {
    const format = new Intl.ListFormat(locale, { type, style });
    const [, start, middle, end] = format.format(["#", "#", "#", "#"]).split("#");
    return { pair: format.format(["#", "#"]).split("#")[1], start, middle, end };
  }

  const units = ["second", "minute", "hour", "day", "week", "month", "quarter", "year"] as const;
  return {
    relative: table(widths, (style) => table(units, (unit) => relative(style, unit))),
    lists: table(["conjunction", "disjunction", "unit"] as const, (type) => table(widths, (style) => list(type, style))),
  };
}
