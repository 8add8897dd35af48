import { host } from "./host";

/** A pure function from natives.go. Its errors are thrown as instances of `error`. */
export const native = <F>(name: string, error: new (message: string) => Error): F =>
  host.native<F>(name, (_, message, hint) => new error(hint ? `${message}. ${hint}` : message));

/** Defines members like built-ins: non-enumerable, and with their original names even if the bundler renames them. */
export function install(target: object, members: Record<string, unknown>): void {
  // An iterator would make each run set up Iterator's prototypes.
  Object.keys(members).forEach((name) => {
    const value = members[name];
    if (typeof value === "function") Object.defineProperty(value, "name", { value: name });
    Object.defineProperty(target, name, { value, writable: true, configurable: true });
  });
}

export function bytesOf(source: ArrayBufferView | ArrayBuffer): Uint8Array {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (source instanceof ArrayBuffer) return new Uint8Array(source);
  throw new TypeError(`expected a Uint8Array or an ArrayBuffer, but got ${typeof source}`);
}
