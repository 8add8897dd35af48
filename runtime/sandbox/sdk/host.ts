/** The worker's interface for the SDK. Stored bundles depend on it, so members can only be added. */
interface Host {
  /** Starts a step that the engine executes. */
  call<T>(name: string, args: unknown[]): Promise<T>;
  step<T>(name: string, fn: () => T): Promise<T>;
  log(level: string, values: unknown[]): void;
  uuid(): string;
  /** The URL of the hook that was opened last. */
  hookURL(): string;
  /** A function of natives.go, which throws its errors as converted by `fail`. */
  native<F>(name: string, fail: (code: string, message: string, hint: string) => Error): F;

  // The SDK fills these in.
  CroftError: unknown;
  main: unknown;
}

declare const __croft: Host;

export const host = __croft;
