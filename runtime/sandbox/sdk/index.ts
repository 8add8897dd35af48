// The module "croft".
import type * as api from "./croft";

export class CroftError extends Error implements api.CroftError {
  declare code: string;
  declare details: any;

  constructor(code: string, message: string, details?: unknown) {
    super(message);
    this.name = "CroftError";
    this.code = code;
    this.details = details;
  }
}

export interface Definition {
  config: api.Config<any>;
  run: (ctx: api.Context, input: unknown) => unknown;
}

export function workflow(config: Definition["config"] | Definition["run"], run?: Definition["run"]): Definition {
  if (typeof config === "function") return { config: {}, run: config };
  if (typeof run !== "function" || typeof config !== "object" || config === null) {
    throw new TypeError("workflow takes a config object and a function: workflow({}, async (ctx, input) => …)");
  }
  return { config, run };
}
