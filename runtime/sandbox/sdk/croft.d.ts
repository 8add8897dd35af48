/** Milliseconds, or text such as "500ms", "90 seconds" or "7 days". */
export type Duration = number | string;

/** A JSON Schema. */
export type Schema = { [keyword: string]: unknown };

/** Defines a workflow. Make it the default export of index.ts. */
export function workflow<Input = any, Output = unknown>(
  config: Config<Input>,
  run: (ctx: Context, input: Input) => Output | Promise<Output>,
): Workflow;
export function workflow<Input = any, Output = unknown>(
  run: (ctx: Context, input: Input) => Output | Promise<Output>,
): Workflow;

export interface Workflow {
  readonly config: Config<any>;
}

export interface Config<Input> {
  description?: string;
  triggers?: Trigger[];
  /** The aliases of the connections that the workflow calls. */
  connections?: string[];
  /** Checked before a run starts. */
  input?: Schema;
  /** Further runs queue in order. With a key, the limit holds for each value of it. */
  concurrency?: { limit: number; key?: (input: Input) => string | number };
  /** For the whole run, parked time included. */
  timeout?: Duration;
  /** "notify", the default, mails the author at most once an hour. */
  on_failure?: "notify" | "ignore" | { workflow: string };
}

export type Trigger = ScheduleTrigger | AtTrigger | WebhookTrigger | PollTrigger<any>;

export interface ScheduleTrigger {
  /** Five-field cron, or a form such as "@daily". */
  schedule: string;
  /** An IANA zone; UTC by default. */
  timezone?: string;
  /** Which ticks run after downtime; "latest" by default. */
  catch_up?: "latest" | "all" | "none";
  /** "skip" leaves out a tick while the run of an earlier one is open. */
  overlap?: "allow" | "skip";
}

export interface AtTrigger {
  /** ISO 8601, with a zone. */
  at: string | Date;
}

export interface WebhookTrigger {
  /** `verify` names the connection whose signature scheme is checked. */
  webhook: true | { verify?: string; dedupe_header?: string };
}

export interface PollTrigger<Item> {
  poll: {
    every: Duration;
    /** May only read. It gets the cursor that it returned last time. */
    fetch: (ctx: Context, cursor: any) => Promise<{ items: Item[]; cursor?: unknown }>;
    /** Each new key starts one run, with the item as its input. */
    key: (item: Item) => string | number;
    /** "skip", the default, lets the first poll only learn what exists. */
    initial?: "skip" | "run";
  };
}

/** The workspace's connections, by alias. */
export interface Connections {}

/** Every call is a step: it is recorded, and a replay gets the recorded result. */
export interface Context extends Connections {
  readonly run: RunInfo;
  readonly trigger: TriggerInfo;
  /** Runs a pure, synchronous computation once and records its value. */
  step<T>(name: string, fn: () => T): Promise<T>;
  sleep(duration: Duration): Promise<void>;
  sleep_until(date: Date | string | number): Promise<void>;
  /** Waits for an answer. The hook is open from this call on. */
  hook<T = any>(name: string, options?: HookOptions): Hook<T>;
  readonly data: Documents;
  readonly files: Files;
  readonly records: Records;
  readonly workflows: Workflows;
}

export interface RunInfo {
  id: string;
  workflow: string;
  url: string;
}

export interface TriggerInfo {
  type: "manual" | "schedule" | "at" | "webhook" | "poll" | "child" | "failure";
  scheduled_at?: Date;
  /** Names are in lower case. */
  headers?: Record<string, string>;
  query?: Record<string, string>;
  raw_body?: string;
}

export interface HookOptions {
  prompt?: string;
  /** An answer that fails it is refused, and the hook stays open. */
  schema?: Schema;
  /** Throws `hook_timeout` when it has passed. */
  timeout?: Duration;
  /** Members to mail the link to. */
  notify?: string | string[];
  /** The only members who may answer. */
  approvers?: string | string[];
}

export interface Hook<T> extends Promise<T> {
  /** A form for the answer. Whoever has this URL can answer, unless there are approvers. */
  readonly url: string;
  /** Who answered, once someone has. */
  answered_by?: string;
}

export interface Documents {
  /** Gives null for a missing document. */
  get<T = any>(name: string): Promise<T | null>;
  put(name: string, value: unknown): Promise<{ hash: string }>;
  delete(name: string): Promise<{ deleted: boolean }>;
  /** The names that start with the prefix, in order. */
  list(prefix?: string): Promise<string[]>;
  /** Adds `by` (1 by default) atomically, and gives the new value. A missing document counts as 0. */
  increment(name: string, by?: number): Promise<number>;
}

export interface FileHandle {
  name: string;
  hash: string;
  size: number;
  content_type: string;
}

export interface Files {
  /** Gives null for a missing file. */
  get(name: string): Promise<FileHandle | null>;
  put(name: string, content: string | Uint8Array | FileHandle, options?: { content_type?: string }): Promise<FileHandle>;
  text(file: string | FileHandle): Promise<string>;
  bytes(file: string | FileHandle): Promise<Uint8Array>;
  delete(name: string): Promise<{ deleted: boolean }>;
  list(prefix?: string): Promise<FileHandle[]>;
}

/** A value for each `?`, or for each `$name`. */
export type Params = readonly unknown[] | { [name: string]: unknown };

export interface Records {
  /**
   * Rows are flat maps of scalars. The first append makes the stream. A value that its column's type cannot hold
   * throws `type_conflict`, unless `widen` lets the column become text.
   */
  append(stream: string, rows: readonly object[], options?: { widen?: boolean }): Promise<{ appended: number; columns: unknown[] }>;
  /** One read-only DuckDB statement, with `?` parameters. The result is whole, or an error. */
  query<Row = any>(sql: string, params?: Params): Promise<{ columns: string[]; rows: Row[] }>;
  /** Saves a query's result as a file. The format is by default that of the name's extension. */
  export(sql: string, options: { name: string; format?: "csv" | "jsonl" | "parquet"; params?: Params }): Promise<FileHandle>;
}

export interface Workflows {
  /** Runs another workflow and gives its output. */
  run<Output = any>(name: string, input?: unknown): Promise<Output>;
  /** Starts another workflow and does not wait for it. */
  start(name: string, input?: unknown): Promise<{ run_id: string }>;
}

/** The last argument of a connector call. */
export interface CallOptions {
  label?: string;
  /** For each attempt; 60 seconds by default. */
  timeout?: Duration;
  /** Five attempts by default, from 1 second, doubling. */
  retry?: { attempts?: number; backoff?: Duration };
  /** What to do when a write may or may not have happened; "ask" by default. */
  if_unknown?: "ask" | "retry" | "fail";
}

/** What a failed step throws. */
export class CroftError extends Error {
  constructor(code: string, message: string, details?: unknown);
  code: string;
  details: any;
  hint?: string;
  /** The number of the step that failed. */
  step?: number;
}
