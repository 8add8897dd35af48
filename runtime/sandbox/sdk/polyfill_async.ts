import { install } from "./native";

install(Array, {
  async fromAsync(items: any, map?: (item: unknown, index: number) => unknown, self?: unknown): Promise<unknown[]> {
    const all: unknown[] = [];
    const iterable = items[Symbol.asyncIterator] || items[Symbol.iterator];
    for await (const item of iterable ? items : Array.from(items)) all.push(map ? await map.call(self, item, all.length) : item);
    return all;
  },
});
