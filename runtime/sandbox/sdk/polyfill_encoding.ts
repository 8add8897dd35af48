import { bytesOf, install, native } from "./native";

const encode = native<(text: string) => Uint8Array>("text.encode", TypeError);

interface Decoding {
  encoding: string;
  decode(bytes: Uint8Array, more: boolean): string;
}

const decoding = native<(label: string, fatal: boolean, keepBOM: boolean) => Decoding>("text.decoder", RangeError);

class Encoder {
  readonly encoding = "utf-8";

  encode(text: unknown = ""): Uint8Array {
    return encode(String(text));
  }

  encodeInto(text: string, destination: Uint8Array): { read: number; written: number } {
    const bytes = encode(text.slice(0, destination.length + 1));
    let written = Math.min(bytes.length, destination.length);
    while ((bytes[written] & 0xc0) === 0x80) written--; // a character is not split
    destination.set(bytes.subarray(0, written));
    return { read: decoding("utf-8", false, true).decode(bytes.subarray(0, written), false).length, written };
  }
}

class Decoder {
  readonly encoding: string;
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  readonly #decoding: Decoding;

  constructor(label = "utf-8", options?: { fatal?: boolean; ignoreBOM?: boolean }) {
    this.fatal = Boolean(options?.fatal);
    this.ignoreBOM = Boolean(options?.ignoreBOM);
    this.#decoding = decoding(String(label), this.fatal, this.ignoreBOM);
    this.encoding = this.#decoding.encoding;
  }

  decode(bytes: ArrayBufferView | ArrayBuffer = new Uint8Array(), options?: { stream?: boolean }): string {
    try {
      return this.#decoding.decode(bytesOf(bytes), Boolean(options?.stream));
    } catch (error) {
      throw new TypeError((error as Error).message); // only a bad label is a RangeError
    }
  }
}

class InvalidCharacterError extends Error {
  override name = "InvalidCharacterError";
}

install(globalThis, {
  TextEncoder: Encoder,
  TextDecoder: Decoder,
  atob: native("text.atob", InvalidCharacterError),
  btoa: native("text.btoa", InvalidCharacterError),
});
