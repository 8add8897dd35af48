// The module "croft/std": pure helpers. They are not steps, so nothing here is awaited.
// Input that one cannot read throws a CroftError whose code is invalid_argument.

export interface CsvOptions {
  /** Columns to leave as text, or true for all. */
  text?: boolean | string[];
  /** The decimal separator of a column that could have either, as with 1.200. */
  decimal?: "point" | "comma";
  /** The order of a column's dates where it could be either, as with 01/02/2027. */
  date_order?: "dmy" | "mdy";
}

/**
 * Reads CSV as a records import does: it finds the delimiter and the header. A column of numbers or of booleans gives
 * those, a column of dates gives ISO 8601 text, and an empty cell gives null. What could mean two things is an error.
 */
export function parse_csv<Row = Record<string, any>>(csv: string | Uint8Array, options?: CsvOptions & { header?: true }): Row[];
/** Gives each line that is not empty as a list of strings. */
export function parse_csv(csv: string | Uint8Array, options: { header: false }): string[][];

export interface ToCsvOptions {
  /** The header, and for objects the fields to write. By default every field of the objects, and no header for lists. */
  columns?: readonly string[];
  delimiter?: "," | ";" | "\t" | "|";
  /** Starts with the mark by which Excel knows UTF-8. */
  bom?: boolean;
}

/** Writes objects or lists as CSV. Text that a spreadsheet would run as a formula gets an apostrophe, which parse_csv takes off. */
export function to_csv(rows: readonly object[], options?: ToCsvOptions): string;

/** A page or an element. It cannot cross a step: take text from it. */
export interface HtmlElement {
  /** In lower case; "" for the page. */
  readonly tag: string;
  /** The elements inside that match a CSS selector. */
  select(selector: string): HtmlElement[];
  select_first(selector: string): HtmlElement | null;
  attr(name: string): string | null;
  /** What a reader sees, a line for each block: no scripts, no styles. For a script itself, its source. */
  text(): string;
  markdown(): string;
  /** The element with its own tags. */
  html(): string;
}

/** Parses as a browser does. With `url`, the page's address, each href and src becomes absolute. */
export function parse_html(html: string, options?: { url?: string }): HtmlElement;

export interface XmlElement {
  /** With its prefix, as in "dc:creator". */
  name: string;
  attributes: Record<string, string>;
  children: XmlElement[];
  /** Trimmed; "" if the element holds only other elements. */
  text: string;
}

/** Gives the root element. Entities that a DTD declares are never expanded. */
export function parse_xml(xml: string): XmlElement;

/** Text that the feed lacks is "". */
export interface FeedItem {
  /** The item's own id, or else its link, or else a hash: a poll's key. */
  id: string;
  title: string;
  link: string;
  author: string;
  /** ISO 8601 in UTC, or null if the feed gives no date that can be read. */
  published: string | null;
  updated: string | null;
  /** These two are HTML from outside: pass them through parse_html for text. */
  summary: string;
  content: string;
  categories: string[];
  enclosures: { url: string; type: string }[];
}

export interface Feed {
  title: string;
  link: string;
  description: string;
  items: FeedItem[];
}

/** Reads RSS, Atom or JSON Feed. With `url`, the feed's address, links become absolute. */
export function parse_feed(feed: string, options?: { url?: string }): Feed;

/**
 * GitHub's Markdown, safe for text from outside: HTML in it stays text, and no link runs a script.
 * Images become links, since showing one calls its address, unless `images` is set.
 */
export function markdown_to_html(markdown: string, options?: { images?: boolean }): string;

/** Makes a value safe as HTML text, or in a quoted attribute. null and undefined give "". */
export function escape_html(value: unknown): string;

export type DigestEncoding = "hex" | "base64" | "base64url";

/** Text is hashed as UTF-8. The digest is in hex by default. */
export function sha256(data: string | Uint8Array, options?: { encoding?: DigestEncoding }): string;

/** SHA-256 in hex by default. */
export function hmac(
  key: string | Uint8Array,
  data: string | Uint8Array,
  options?: { algorithm?: "sha256" | "sha1" | "sha512"; encoding?: DigestEncoding },
): string;
