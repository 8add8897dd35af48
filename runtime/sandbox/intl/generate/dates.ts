// ICU's choice of a pattern has many special cases, so every combination of options is tried and recorded.
import { patternOf, Pool, range } from "./patterns.ts";

type Options = Record<string, string | number | boolean | undefined>;

const digits = [undefined, "numeric", "2-digit"];
const words = ["narrow", "short", "long"];
const styles = [undefined, "full", "long", "medium", "short"];
const hourCycle = [undefined, "h11", "h12", "h23", "h24"];

const combinations = (choices: Record<string, Options[string][]>): Options[] =>
  Object.entries(choices).reduce<Options[]>((all, [name, values]) => all.flatMap((some) => values.map((value) => ({ ...some, [name]: value }))), [{}]);

const keyOf = (options: Options): string => Object.values(options).join();

const dates = combinations({ weekday: [undefined, ...words], year: digits, month: [...digits, ...words], day: digits });
const times = combinations({ hour: digits, minute: digits, second: digits, timeZoneName: [undefined, "short", "long", "shortOffset", "longOffset"], hourCycle })
  .filter((time) => (time.hour ? time.minute || !time.second : time.hourCycle === undefined));

// Each field has one digit here, so that padding shows.
const probe = Date.UTC(2027, 1, 5, 4, 7, 9);
const cycles: Record<string, number[]> = {
  month: range(0, 11).map((month) => Date.UTC(2027, month, 5)),
  weekday: range(3, 9).map((day) => Date.UTC(2027, 0, day)), // from a Sunday
  dayPeriod: [probe, probe + 12 * 3_600_000],
};

export function dateData(locale: string): object {
  const names = new Pool<string[]>();
  const seen = new Map<string, number>();

  /** A field is {type:resolved option:format}, where format is a width or @ and a list of names. */
  function pattern(options: Options, context: string): string {
    const format = new Intl.DateTimeFormat(locale, { ...options, timeZone: "UTC" });
    const resolved: Options = { ...format.resolvedOptions() };
    return patternOf(format.formatToParts(probe), ({ type, value }) => {
      if (type === "timeZoneName") return `${type}:${resolved[type] ?? (options.timeStyle === "full" ? "long" : "short")}`;
      if (/^\d+$/.test(value)) return `${type}:${resolved[type] ?? ""}:${value.length === 2 ? 2 : 1}`;
      const key = [context, type, value].join();
      if (!seen.has(key)) seen.set(key, names.add(cycles[type].map((at) => format.formatToParts(at).find((part) => part.type === type)!.value)));
      return `${type}:${resolved[type] ?? ""}:@${seen.get(key)}`;
    }).replaceAll("\u202f", " "); // as V8's format does
  }

  // Most dates join a time in the same few ways, so they share a column of frames.
  const frames = new Pool<string>();
  const columns = new Pool<number[]>();
  const datePatterns = dates.map((date) => {
    const context = keyOf(date);
    const alone = pattern(date, context);
    const column = times.map((time) => frames.add(pattern({ ...date, ...time }, context).replace(alone, "{date}")));
    return [context, { pattern: alone, column: columns.add(column) }];
  });
  const styled = combinations({ dateStyle: styles, timeStyle: styles, hourCycle });
  const cycle = (hour12?: boolean): unknown => new Intl.DateTimeFormat(locale, { hour: "numeric", hour12 }).resolvedOptions().hourCycle;
  return {
    hourCycles: { "": cycle(), true: cycle(true), false: cycle(false) },
    dateStyles: Object.fromEntries(styled.map((options) => [keyOf(options), pattern(options, keyOf(options))])),
    dates: Object.fromEntries(datePatterns),
    times: Object.fromEntries(times.map((time, row) => [keyOf(time), columns.values.map((column) => column[row])])),
    frames: frames.values,
    names: names.values,
  };
}
