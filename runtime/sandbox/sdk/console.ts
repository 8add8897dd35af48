import { host } from "./host";

export function createConsole(): object {
  const logger = (level: string) => (...values: unknown[]): void => host.log(level, values);
  const [info, debug, error] = [logger("info"), logger("debug"), logger("error")];
  const started = new Map<unknown, number>();
  const counts = new Map<unknown, number>();
  const timeLog = (label: unknown = "default", ...values: unknown[]): void =>
    info(`${label}: ${Date.now() - (started.get(label) ?? Date.now())}ms`, ...values);
  const group = (...values: unknown[]): void => void (values.length > 0 && info(...values));
  return {
    log: info, info, table: info, dir: info, debug, trace: debug, warn: logger("warn"), error,
    assert: (holds: unknown, ...values: unknown[]) => void (holds || error("Assertion failed", ...values)),
    group, groupCollapsed: group, groupEnd: () => {},
    time: (label: unknown = "default") => void started.set(label, Date.now()), timeLog, timeEnd: timeLog,
    count: (label: unknown = "default") => info(`${label}: ${counts.set(label, (counts.get(label) ?? 0) + 1).get(label)}`),
    countReset: (label: unknown = "default") => void counts.delete(label),
  };
}
