import { install } from "./native";

const timeOrigin = Date.now();

install(globalThis, { performance: { timeOrigin, now: (): number => Date.now() - timeOrigin } });
