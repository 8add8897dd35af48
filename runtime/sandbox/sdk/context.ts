import type { Context, Hook, HookOptions, RunInfo, TriggerInfo } from "./croft";
import { host } from "./host";

/** ctx.run and ctx.trigger as the engine sends them. */
export interface Facts {
  run: RunInfo;
  trigger: Omit<TriggerInfo, "scheduled_at"> & { scheduled_at?: string | Date };
}

/** Excludes the properties that JavaScript reads implicitly, as in await and JSON.stringify. */
const isName = (key: string | symbol): key is string =>
  typeof key === "string" && key !== "then" && key !== "toJSON" && !(key in Object.prototype);

/** Creates missing properties on first access. Each is cached, because a proxy trap is slow. */
function withAnyName<T extends object>(object: T, make: (name: string) => unknown): T {
  const get = (plain: object, key: string | symbol): unknown => {
    if (!isName(key)) return Reflect.get(plain, key);
    const value = make(key);
    Reflect.defineProperty(object, key, { value, writable: true, configurable: true });
    return value;
  };
  return Object.setPrototypeOf(object, new Proxy({}, { get }));
}

/** The engine, not the sandbox, decides which targets and methods exist. */
const target = (name: string): object =>
  withAnyName({}, (method) => (...args: unknown[]) => {
    // Bytes are encoded as base64, so the wrapper distinguishes them from text.
    if (name === "files" && args[1] instanceof Uint8Array) args[1] = { base64: args[1] };
    return host.call(`${name}.${method}`, args);
  });

function hook<T>(name: string, options?: HookOptions): Hook<T> {
  const answered = host.call<{ value: T; answered_by?: string }>("hook", [name, options]);
  const promise: Hook<T> = Object.assign(
    answered.then(({ value, answered_by }) => {
      promise.answered_by = answered_by;
      return value;
    }),
    { url: host.hookURL() },
  );
  return promise;
}

export function createContext({ run, trigger }: Facts): Context {
  if (trigger.scheduled_at) trigger.scheduled_at = new Date(trigger.scheduled_at);
  const own = {
    run,
    trigger,
    hook,
    step: host.step,
    sleep: (duration: unknown) => host.call("sleep", [duration]),
    sleep_until: (date: unknown) => host.call("sleep_until", [date]),
  };
  return withAnyName(own, target) as Context;
}
