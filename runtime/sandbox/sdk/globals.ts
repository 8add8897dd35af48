// The globals that scripts expect of a JavaScript host, made durable.
import { createConsole } from "./console";
import { host } from "./host";

type Callback = (...args: unknown[]) => unknown;

let timers: Set<number> | undefined;
let lastTimer = 0;

function startTimer(repeat: boolean, callback: Callback, delay: unknown, args: unknown[]): number {
  const id = ++lastTimer;
  const running = (timers ??= new Set()).add(id);
  const sleep = (): unknown =>
    host.call("sleep", [Number(delay) || 0]).then(() => {
      if (!(repeat ? running.has(id) : running.delete(id))) return;
      callback(...args);
      if (running.has(id)) sleep();
    });
  sleep();
  return id;
}

const stopTimer = (id: number): void => void timers?.delete(id);

const scope: Record<string, unknown> = globalThis;
let output: object | undefined;
Object.defineProperty(scope, "console", { get: () => (output ??= createConsole()), set: (own) => (output = own), configurable: true });
scope.crypto = { randomUUID: host.uuid };
scope.setTimeout = (callback: Callback, delay: unknown, ...args: unknown[]) => startTimer(false, callback, delay, args);
scope.setInterval = (callback: Callback, delay: unknown, ...args: unknown[]) => startTimer(true, callback, delay, args);
scope.clearTimeout = scope.clearInterval = stopTimer;
scope.queueMicrotask = (callback: Callback): void => void Promise.resolve().then(() => callback());
