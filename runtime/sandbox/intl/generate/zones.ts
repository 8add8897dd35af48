import { Pool } from "./patterns.ts";

const week = 7 * 86_400;
const [earliest, latest] = [Date.UTC(1965, 0) / 1000, Date.UTC(2040, 0) / 1000];

function namer(locale: string, timeZone: string, timeZoneName: Intl.DateTimeFormatOptions["timeZoneName"]): (at: number) => string {
  const format = new Intl.DateTimeFormat(locale, { timeZone, timeZoneName, hourCycle: "h23", hour: "numeric" });
  return (at) => format.formatToParts(at * 1000).find((part) => part.type === "timeZoneName")!.value;
}

/** The names in a zip file's central directory. */
function fileNames(zip: Buffer): string[] {
  const names: string[] = [];
  for (let at = zip.readUInt32LE(zip.length - 6); zip.readUInt32LE(at) === 0x02014b50; ) {
    const end = at + 46 + zip.readUInt16LE(at + 28);
    names.push(zip.toString("utf8", at + 46, end));
    at = end + zip.readUInt16LE(at + 30) + zip.readUInt16LE(at + 32);
  }
  return names;
}

/** The first second of each span in which `state` stays the same. */
function changes(state: (at: number) => string): number[] {
  const found = [earliest];
  for (let low = earliest, current = state(low); low < latest; ) {
    let high = low + week;
    if (state(high) !== current) {
      while (high - low > 1) {
        const middle = Math.floor((low + high) / 2);
        if (state(middle) === current) low = middle;
        else high = middle;
      }
      current = state(high);
      found.push(high);
    }
    low = high;
  }
  return found;
}

function seconds(longOffset: string): number {
  const [hours = 0, minutes = 0, rest = 0] = (longOffset.match(/\d+/g) ?? []).map(Number);
  return (longOffset.includes("-") ? -1 : 1) * (hours * 3600 + minutes * 60 + rest);
}

export function zoneData(locales: string[], archive: Buffer): { canonical: object; histories: object; names: object[] } {
  const canonical = Object.fromEntries(fileNames(archive).filter((name) => name !== "Factory")
    .map((timeZone) => [timeZone, new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone]));
  const names = new Pool<string[][]>();

  /** [from, offset, names] whenever an offset comes to have other names. An empty name means that the offset is written. */
  function history(zone: string): number[][] {
    const [offset, name] = [namer("en", zone, "longOffset"), namer("en", zone, "long")];
    const namers = locales.map((locale) => (["short", "long"] as const).map((style) => {
      const [named, plain] = [namer(locale, zone, style), namer(locale, zone, `${style}Offset`)];
      return (at: number) => (named(at) === plain(at) ? "" : named(at));
    }));
    const entries: number[][] = [];
    for (const at of changes((at) => offset(at) + name(at))) {
      const entry = [at, seconds(offset(at)), names.add(namers.map((styles) => styles.map((style) => style(at))))];
      if (entries.findLast((earlier) => earlier[1] === entry[1])?.[2] !== entry[2]) entries.push(entry);
    }
    return entries;
  }

  // Some names resolve to UTC, and yet are written as Greenwich Mean Time.
  const distinct = new Set(Object.entries(canonical).map(([name, resolved]) => (resolved === "UTC" ? name : resolved)));
  const histories = Object.fromEntries([...distinct].map((zone) => [zone, history(zone)]));
  return {
    canonical,
    histories,
    names: locales.map((locale, i) => ({
      zoneNames: names.values.map((all) => all[i]),
      offsets: {
        east: namer(locale, "Etc/GMT-1", "shortOffset")(0).slice(0, -1),
        west: namer(locale, "Etc/GMT+1", "shortOffset")(0).slice(0, -1),
        zero: [namer(locale, "UTC", "shortOffset")(0), namer(locale, "UTC", "longOffset")(0)],
      },
    })),
  };
}
