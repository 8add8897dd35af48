import { bytesOf, install, native } from "./native";

const randomBytes = native<(count: number) => Uint8Array>("random.bytes", RangeError);

install(crypto, {
  getRandomValues<T extends ArrayBufferView>(array: T): T {
    if (!/Int/i.test(array?.constructor.name) || !ArrayBuffer.isView(array)) throw new TypeError("getRandomValues takes a typed array of integers");
    bytesOf(array).set(randomBytes(array.byteLength));
    return array;
  },
});
