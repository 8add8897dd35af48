// Makes goja's date parsing match V8's.
// Most workflows load this, so its setup is minimal.

const Builtin = Date;

function readable(value: unknown): unknown {
  if (typeof value !== "string") return value;
  // goja would parse the last digits of "1618790399000" as a year.
  if (/(?:^|[^.\d])[1-9]\d{6}/.test(value)) return "";
  return /^\d{4}-\d\d-\d\dt/.test(value) ? value.toUpperCase() : value.replace(/[\u00a0\u202f]/g, " ");
}

const scope: Record<string, any> = globalThis;
const careful = {
  Date: function (...args: unknown[]): unknown {
    if (!new.target) return Builtin();
    return Reflect.construct(Builtin, args.length === 1 ? [readable(args[0])] : args, new.target);
  },
}.Date;

scope.Date = Builtin.prototype.constructor = careful;
scope.Date.prototype = Builtin.prototype;
scope.Date.now = Builtin.now;
scope.Date.UTC = Builtin.UTC;
scope.Date.parse = (text: unknown): number => Builtin.parse(readable(String(text)) as string);

export {};
