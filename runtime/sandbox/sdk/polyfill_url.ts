import { install, native } from "./native";

type Fields = Record<string, string>;
type Pair = [name: string, value: string];

/** Returns null for an invalid URL. */
const parse = native<(url: string, base?: string) => Fields | null>("url.parse", TypeError);
const change = native<(href: string, field: string, value: string) => Fields>("url.set", TypeError);
const parseQuery = native<(query: string) => Pair[]>("url.query", TypeError);

const escape = (text: string): string =>
  encodeURIComponent(text.replace(/[\ud800-\udfff]/gu, "\ufffd"))
    .replace(/[!'()~]/g, (c) => `%${c.charCodeAt(0).toString(16).toUpperCase()}`)
    .replaceAll("%20", "+");

/** `changed` tells a URL that its query is out of date. */
const stores = new WeakMap<SearchParams, { pairs: Pair[]; changed: boolean }>();

class SearchParams {
  readonly #store = { pairs: [] as Pair[], changed: false };

  constructor(init: string | Iterable<Iterable<unknown>> | Record<string, unknown> | null = "") {
    stores.set(this, this.#store);
    if (typeof init !== "object") {
      this.#store.pairs = parseQuery(String(init));
      return;
    }
    for (const entry of init && Symbol.iterator in init ? init : Object.entries(init ?? {})) {
      const pair = typeof entry === "string" ? [] : [...entry];
      if (pair.length !== 2) throw new TypeError("each entry of URLSearchParams must be a [name, value] pair");
      this.append(pair[0], pair[1]);
    }
  }

  #keep(pairs: Pair[]): void {
    this.#store.pairs = pairs;
    this.#store.changed = true;
  }

  #matcher(name: unknown, value?: unknown): (pair: Pair) => boolean {
    return (pair) => pair[0] === String(name) && (value === undefined || pair[1] === String(value));
  }

  get size(): number {
    return this.#store.pairs.length;
  }

  append(name: unknown, value: unknown): void {
    this.#store.pairs.push([String(name), String(value)]);
    this.#store.changed = true;
  }

  delete(name: unknown, value?: unknown): void {
    const matches = this.#matcher(name, value);
    this.#keep(this.#store.pairs.filter((pair) => !matches(pair)));
  }

  get(name: unknown): string | null {
    return this.#store.pairs.find(this.#matcher(name))?.[1] ?? null;
  }

  getAll(name: unknown): string[] {
    return this.#store.pairs.filter(this.#matcher(name)).map((pair) => pair[1]);
  }

  has(name: unknown, value?: unknown): boolean {
    return this.#store.pairs.some(this.#matcher(name, value));
  }

  set(name: unknown, value: unknown): void {
    const first = this.#store.pairs.findIndex(this.#matcher(name));
    this.delete(name);
    this.#store.pairs.splice(first < 0 ? this.size : first, 0, [String(name), String(value)]);
  }

  sort(): void {
    this.#keep(this.#store.pairs.sort(([a], [b]) => (a < b ? -1 : Number(a > b))));
  }

  forEach(callback: (value: string, name: string, all: this) => void, self?: unknown): void {
    for (const [name, value] of this) callback.call(self, value, name, this);
  }

  *entries(): Generator<Pair> {
    for (let i = 0; i < this.size; i++) yield [...this.#store.pairs[i]];
  }

  *keys(): Generator<string> {
    for (const [name] of this) yield name;
  }

  *values(): Generator<string> {
    for (const [, value] of this) yield value;
  }

  [Symbol.iterator](): Generator<Pair> {
    return this.entries();
  }

  toString(): string {
    return this.#store.pairs.map(([name, value]) => `${escape(name)}=${escape(value)}`).join("&");
  }
}

const tryParse = (url: unknown, base: unknown): Fields | null => (base === undefined ? parse(String(url)) : parse(String(url), String(base)));

class Address {
  #fields!: Fields;
  #params?: SearchParams;

  constructor(url: unknown, base?: unknown) {
    this.#become(url, base);
  }

  static canParse(url: unknown, base?: unknown): boolean {
    return tryParse(url, base) !== null;
  }

  static parse(url: unknown, base?: unknown): Address | null {
    return Address.canParse(url, base) ? new Address(url, base) : null;
  }

  #become(url: unknown, base?: unknown): void {
    const fields = tryParse(url, base);
    if (!fields) throw new TypeError(`Invalid URL: ${JSON.stringify(String(url).slice(0, 200))}`);
    this.#fields = fields;
  }

  #current(): Fields {
    const store = this.#params && stores.get(this.#params);
    if (store?.changed) {
      store.changed = false;
      this.#fields = change(this.#fields.href, "search", String(this.#params));
    }
    return this.#fields;
  }

  #set(field: string, value: unknown): void {
    const { href } = this.#current();
    if (field === "href") this.#become(value);
    else this.#fields = change(href, field, String(value));
    if (this.#params) stores.get(this.#params)!.pairs = parseQuery(this.#fields.search);
  }

  get origin(): string {
    return this.#fields.origin;
  }

  get searchParams(): SearchParams {
    return (this.#params ??= new SearchParams(this.#fields.search));
  }

  toString(): string {
    return this.#current().href;
  }

  toJSON(): string {
    return this.toString();
  }

  static {
    for (const field of ["href", "protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"]) {
      Object.defineProperty(this.prototype, field, {
        get(this: Address) {
          return this.#current()[field];
        },
        set(this: Address, value: unknown) {
          this.#set(field, value);
        },
      });
    }
  }
}

install(globalThis, { URL: Address, URLSearchParams: SearchParams });
