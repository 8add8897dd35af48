// The globals that workflow code has beyond the language's own.

/** Writes to the run's log, once, however often the run replays. */
declare var console: Record<
  | "log" | "info" | "debug" | "warn" | "error" | "table" | "dir" | "trace" | "assert"
  | "group" | "groupCollapsed" | "groupEnd" | "time" | "timeLog" | "timeEnd" | "count" | "countReset",
  (...values: unknown[]) => void
>;

/** Seeded for each run. */
declare var crypto: { randomUUID(): string; getRandomValues<T extends ArrayBufferView>(array: T): T };

/** Follows the run's clock, as `Date.now()` does. */
declare var performance: { readonly timeOrigin: number; now(): number };

/** A durable sleep. */
declare function setTimeout(callback: (...args: any[]) => unknown, milliseconds?: number, ...args: unknown[]): number;
declare function setInterval(callback: (...args: any[]) => unknown, milliseconds?: number, ...args: unknown[]): number;
declare function clearTimeout(timer: number | undefined): void;
declare function clearInterval(timer: number | undefined): void;
declare function queueMicrotask(callback: () => unknown): void;

interface JSON {
  /** A literal that is sent as it is written. `JSON.rawJSON(id)` sends a string of digits as a number. */
  rawJSON(literal: string | number | bigint): { readonly rawJSON: string };
  isRawJSON(value: unknown): value is { readonly rawJSON: string };
}

declare function structuredClone<T>(value: T): T;
declare function atob(base64: string): string;
declare function btoa(latin1: string): string;

declare class TextEncoder {
  readonly encoding: "utf-8";
  encode(text?: string): Uint8Array;
  encodeInto(text: string, destination: Uint8Array): { read: number; written: number };
}

declare class TextDecoder {
  constructor(encoding?: string, options?: { fatal?: boolean; ignoreBOM?: boolean });
  readonly encoding: string;
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  decode(bytes?: ArrayBufferView | ArrayBuffer, options?: { stream?: boolean }): string;
}

declare class URL {
  constructor(url: string | URL, base?: string | URL);
  static canParse(url: string | URL, base?: string | URL): boolean;
  static parse(url: string | URL, base?: string | URL): URL | null;
  href: string;
  readonly origin: string;
  protocol: string;
  username: string;
  password: string;
  host: string;
  hostname: string;
  port: string;
  pathname: string;
  search: string;
  readonly searchParams: URLSearchParams;
  hash: string;
  toJSON(): string;
}

declare class URLSearchParams {
  constructor(init?: string | Iterable<readonly unknown[]> | Record<string, unknown>);
  readonly size: number;
  append(name: string, value: unknown): void;
  delete(name: string, value?: unknown): void;
  get(name: string): string | null;
  getAll(name: string): string[];
  has(name: string, value?: unknown): boolean;
  set(name: string, value: unknown): void;
  sort(): void;
  forEach(callback: (value: string, name: string, all: URLSearchParams) => void): void;
  keys(): IterableIterator<string>;
  values(): IterableIterator<string>;
  entries(): IterableIterator<[string, string]>;
  [Symbol.iterator](): IterableIterator<[string, string]>;
}
