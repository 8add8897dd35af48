import { install } from "./native";

const errors: ErrorConstructor[] = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];
const isUncloneable = (value: unknown): boolean =>
  typeof value === "function" || typeof value === "symbol" || value instanceof Promise || value instanceof WeakMap || value instanceof WeakSet;

/** Clones a value that has no nested values. Returns undefined for any other. */
function cloneLeaf(value: any, copies: Map<object, unknown>): unknown {
  if (value instanceof Date) return new Date(value.getTime());
  if (value instanceof RegExp) return new RegExp(value.source, value.flags);
  if (value instanceof ArrayBuffer) return value.slice(0);
  if (value instanceof Number || value instanceof String || value instanceof Boolean) return Object(value.valueOf());
  if (!ArrayBuffer.isView(value)) return undefined;
  const view: any = value;
  return new view.constructor(clone(view.buffer, copies), view.byteOffset, view.length ?? view.byteLength);
}

function clone(value: any, copies: Map<object, unknown>): unknown {
  if (isUncloneable(value)) throw Object.assign(new Error(`${String(value).slice(0, 80)} could not be cloned`), { name: "DataCloneError" });
  if (typeof value !== "object" || value === null) return value;
  if (copies.has(value)) return copies.get(value);
  const remember = <T>(copy: T): T => (copies.set(value, copy), copy);
  const inner = (item: unknown): unknown => clone(item, copies);

  const leaf = cloneLeaf(value, copies);
  if (leaf) return remember(leaf);
  if (value instanceof Map) {
    const copy = remember(new Map());
    for (const [key, item] of value) copy.set(inner(key), inner(item));
    return copy;
  }
  if (value instanceof Set) {
    const copy = remember(new Set());
    for (const item of value) copy.add(inner(item));
    return copy;
  }
  if (value instanceof Error) {
    const copy = remember(new (errors.find(({ name }) => name === value.name) ?? Error)(value.message));
    copy.stack = value.stack;
    if ("cause" in value) Object.defineProperty(copy, "cause", { value: inner(value.cause), writable: true, configurable: true });
    return copy;
  }
  const copy = remember(Array.isArray(value) ? new Array(value.length) : {});
  for (const key of Object.keys(value)) {
    // Assigning would let a key named __proto__ set the prototype.
    Object.defineProperty(copy, key, { value: inner(value[key]), writable: true, enumerable: true, configurable: true });
  }
  return copy;
}

install(globalThis, { structuredClone: (value: unknown) => clone(value, new Map()) });
