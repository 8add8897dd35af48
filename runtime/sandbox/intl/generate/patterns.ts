export interface Part {
  type: string;
  value: string;
}

/** Writes parts as pattern.go reads them. `field` gives what stands between a part's braces. */
export const patternOf = (parts: Part[], field: (part: Part) => string): string =>
  parts.map((part) => (part.type === "literal" ? part.value : `{${field(part)}}`)).join("");

/** A list that holds each value once. */
export class Pool<T> {
  readonly values: T[] = [];
  readonly #positions = new Map<string, number>();

  add(value: T): number {
    const key = JSON.stringify(value);
    if (!this.#positions.has(key)) this.#positions.set(key, this.values.push(value) - 1);
    return this.#positions.get(key)!;
  }
}

export const table = <K extends string, V>(keys: readonly K[], make: (key: K) => V): Record<string, V> =>
  Object.fromEntries(keys.map((key) => [key, make(key)]));

export const range = (from: number, to: number): number[] => Array.from({ length: to - from + 1 }, (_, i) => from + i);
