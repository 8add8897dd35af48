// The module "croft/std". The work is done in ../std.
import { host } from "./host";
import { CroftError } from "./index";
import type * as api from "./std";

const failure = (code: string, message: string, hint: string): Error => Object.assign(new CroftError(code, message), hint && { hint });

const call = <T>(name: string, ...args: unknown[]): T => host.native<(...args: unknown[]) => T>(`std.${name}`, failure)(...args);

function expect(holds: boolean, what: string, got: unknown): void {
  if (holds) return;
  const kind = got instanceof Promise ? "a promise (is an await missing?)" : got === null ? "null" : typeof got;
  throw failure("invalid_argument", `${what}, but got ${kind}`, "");
}

function text(owner: string, value: unknown): unknown {
  expect(typeof value === "string", `${owner} takes a string`, value);
  return value;
}

function data(owner: string, value: unknown): unknown {
  expect(typeof value === "string" || value instanceof Uint8Array, `${owner} takes a string or a Uint8Array`, value);
  return value;
}

export const parse_csv: typeof api.parse_csv = (csv: unknown, options?: api.CsvOptions & { header?: boolean }): any[] =>
  options?.header === false
    ? call("csv_lines", data("parse_csv", csv))
    : call(
        "csv_rows",
        data("parse_csv", csv),
        options?.text === true,
        Array.isArray(options?.text) ? options.text : [],
        options?.decimal ?? "",
        options?.date_order ?? "",
      );

export const to_csv: typeof api.to_csv = (rows: readonly any[], options) => {
  expect(Array.isArray(rows), "to_csv takes a list of rows", rows);
  const fields = new Set<string>();
  for (const row of rows) {
    expect(typeof row === "object" && row !== null, "each row of to_csv must be an object or a list", row);
    if (!Array.isArray(row)) for (const field of Object.keys(row)) fields.add(field);
  }
  const columns = options?.columns ?? [...fields];
  const lines = rows.map((row) => (Array.isArray(row) ? row : columns.map((name) => (Object.hasOwn(row, name) ? row[name] : null))));
  return (options?.bom ? "\ufeff" : "") + call<string>("to_csv", columns.length > 0 ? [columns, ...lines] : lines, options?.delimiter ?? ",");
};

class HtmlElement implements api.HtmlElement {
  readonly #node: unknown;

  constructor(node: unknown) {
    this.#node = node;
  }

  get tag(): string {
    return call("html_tag", this.#node);
  }

  select(selector: string): HtmlElement[] {
    return call<unknown[]>("html_select", this.#node, text("select", selector), false).map((node) => new HtmlElement(node));
  }

  select_first(selector: string): HtmlElement | null {
    const [node] = call<unknown[]>("html_select", this.#node, text("select_first", selector), true);
    return node ? new HtmlElement(node) : null;
  }

  attr(name: string): string | null {
    return call("html_attr", this.#node, name);
  }

  text(): string {
    return call("html_text", this.#node);
  }

  markdown(): string {
    return call("html_markdown", this.#node);
  }

  html(): string {
    return call("html_source", this.#node);
  }
}

export const parse_html: typeof api.parse_html = (html, options) => new HtmlElement(call("parse_html", text("parse_html", html), options?.url ?? ""));

export const parse_xml: typeof api.parse_xml = (xml) => call("parse_xml", text("parse_xml", xml));

export const parse_feed: typeof api.parse_feed = (feed, options) => call("parse_feed", text("parse_feed", feed), options?.url ?? "");

export const markdown_to_html: typeof api.markdown_to_html = (markdown, options) =>
  call("markdown_to_html", text("markdown_to_html", markdown), options?.images);

export const escape_html: typeof api.escape_html = (value) => call("escape_html", String(value ?? ""));

export const sha256: typeof api.sha256 = (value, options) => call("sha256", data("sha256", value), options?.encoding ?? "hex");

export const hmac: typeof api.hmac = (key, value, options) =>
  call("hmac", data("hmac", key), data("hmac", value), options?.algorithm ?? "sha256", options?.encoding ?? "hex");
