// What Intl's classes and the toLocale… methods share. The formatting is in ../intl.
import { native } from "./native";

export type Locales = string | readonly string[] | undefined;
export type Options = Record<string, unknown> | undefined;

/** A class of Intl, a locale, and options as JSON. */
export type Request = [string, string, string];

export const requestOf = (name: string, locales: Locales, options: Options): Request =>
  [name, String((Array.isArray(locales) ? locales[0] : locales) ?? "default"), JSON.stringify(options ?? {})];

export const format = native<(...args: [...Request, string[]]) => string>("intl.format", RangeError);

/** BigInts and decimal text keep all their digits. */
export function numberText(value: unknown): string {
  if (typeof value === "bigint" || (typeof value === "string" && /^-?\d+(\.\d+)?$/.test(value))) return String(value);
  const number = Number(value);
  return Object.is(number, -0) ? "-0" : String(number);
}

interface Collator {
  compare(a: unknown, b: unknown): number;
  resolved: object;
}

const newCollator = native<(...request: Request) => Collator>("intl.collator", RangeError);
let last: { key: string; collator: Collator } | undefined;

/** A sort asks for the same collator at each comparison. */
export function collator(locales: Locales, options: Options): Collator {
  const key = locales === undefined && options === undefined ? "" : requestOf("Collator", locales, options).join();
  if (last?.key !== key) last = { key, collator: newCollator(...requestOf("Collator", locales, options)) };
  return last.collator;
}
