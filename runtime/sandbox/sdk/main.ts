// The bundle's entry. The globals come first, since the workflow's modules may use them as they load.
import "./globals";
import exported from "workflow:index";
import { createContext, type Facts } from "./context";
import type { PollTrigger } from "./croft";
import { host } from "./host";
import { CroftError, type Definition } from "./index";

/** The config as JSON, with "function " and its text in place of each function. */
function describe(definition: Definition | undefined): unknown {
  if (typeof definition?.run !== "function") {
    throw new CroftError("no_workflow", "the default export of index.ts is not a workflow");
  }
  return JSON.parse(JSON.stringify(definition.config, (_, value) => (typeof value === "function" ? `function ${value}` : value)));
}

async function poll({ poll }: PollTrigger<unknown>, facts: Facts, cursor: unknown): Promise<unknown> {
  const page = await poll.fetch(createContext(facts), cursor);
  if (!Array.isArray(page?.items)) throw new TypeError("a poll's fetch must return {items, cursor}, with items an array");
  return { items: page.items.map((item) => ({ item, key: keyOf("poll", poll.key(item)) })), cursor: page.cursor };
}

function keyOf(owner: string, key: unknown): string {
  if (typeof key === "string" || typeof key === "number" || typeof key === "bigint") return String(key);
  throw new TypeError(`the ${owner} key function must return a string, but returned ${key === null ? "null" : typeof key}`);
}

host.CroftError = CroftError;
host.main = async (entry: string, facts: Facts, input: any): Promise<unknown> => {
  const definition = exported as Definition;
  switch (entry) {
    case "run":
      return definition.run(createContext(facts), input);
    case "describe":
      return describe(definition);
    case "concurrency_key":
      return keyOf("concurrency", definition.config.concurrency!.key!(input));
    default:
      return poll(definition.config.triggers![input.trigger] as PollTrigger<unknown>, facts, input.first ? undefined : input.cursor);
  }
};
