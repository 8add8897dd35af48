// Rewrites ../data from the ICU in Node and the zone files in Go: node runtime/sandbox/intl/generate/main.ts
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { dateData } from "./dates.ts";
import { numberData, wordData } from "./numbers.ts";
import { zoneData } from "./zones.ts";

// The first locale of a language also serves for the bare language.
const locales = ["en-US", "en-GB", "en-CA", "de-DE", "fr-FR", "sv-SE", "ja-JP"];

const dataFile = (name: string): URL => new URL(`../data/${name}`, import.meta.url);

function save(name: string, data: object): void {
  const lines = Object.entries(data).map(([key, value]) => `"${key}":${JSON.stringify(value)}`);
  writeFileSync(dataFile(`${name}.json`), `{\n${lines.join(",\n")}\n}\n`);
}

const archive = readFileSync(`${execFileSync("go", ["env", "GOROOT"], { encoding: "utf8" }).trim()}/lib/time/zoneinfo.zip`);
writeFileSync(dataFile("zoneinfo.zip"), archive);

const { histories, names, canonical } = zoneData(locales, archive);
save("index", { cldr: process.versions.cldr, locales });
save("zones", { canonical, histories });
for (const [i, locale] of locales.entries()) {
  save(locale, { ...numberData(locale), ...wordData(locale), ...dateData(locale), ...names[i] });
}
