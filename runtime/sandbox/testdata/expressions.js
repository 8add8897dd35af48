// Each line must give the same in the sandbox as in Node.
(1234567.891).toLocaleString("en-US")
new Date(0).toLocaleDateString("en-US", {timeZone: "Asia/Tokyo", month: "long"})
(async () => { async function* g() { yield 1; yield 2; } const all = []; for await (const x of g()) all.push(x); return [all, await Array.fromAsync(g(), async (x, i) => x * i)]; })()
Array.fromAsync({length: 2, 0: Promise.resolve("a"), 1: "b"})
new Date("2021-04-18 23:59:59").getHours()
["1618790399000", "1618790399.000200", "2021-04-18t23:59:59z", "4/18/2021, 3:04:05\u202fPM", "2021-04-18T23:59:59.1234567Z", "April 18, 2021", "Sun, 18 Apr 2021 10:00:00 +0200 (CEST)"].map((text) => [new Date(text), Date.parse(text)])
[new Date(0) instanceof Date, new Date(0).constructor === Date, Date.name, Date.UTC(2027), new Date(2027, 1, 31), typeof Date(), new (class extends Date { year() { return this.getFullYear(); } })(0).year()]
[(12345678901234567890123n).toLocaleString("de"), [1234.5, new Date(0), null, "a"].toLocaleString("sv"), new Uint16Array([1000]).toLocaleString(), new Date(NaN).toLocaleString()]
[new Date(0).toLocaleString("default", {month: "long"}), new Date(0).toLocaleTimeString([], {hour: "2-digit"}), new Date(-7e13).toLocaleDateString("EN-gb"), "İß".toLocaleUpperCase("de")]
[[1, 2].map(new Intl.NumberFormat().format), Intl.NumberFormat() instanceof Intl.NumberFormat, Intl.NumberFormat.name, Intl.NumberFormat().format("123456789012345678901.5"), Intl.DateTimeFormat().resolvedOptions().timeZone]
["asia/kolkata", "Etc/UTC", "US/Eastern", "+0530"].map((timeZone) => Intl.DateTimeFormat("en", {timeZone}).resolvedOptions().timeZone)
new Date(0).toLocaleDateString("en", {timeStyle: "short"})
new Intl.DateTimeFormat().format(new Date(NaN))
new Intl.DateTimeFormat().format("2027-01-04")
new Intl.DateTimeFormat("en", {timeZone: "Mars/Base"})
(1).toLocaleString("en", {minimumFractionDigits: 3, maximumFractionDigits: 1})
((u) => [u.href, u.origin, u.host, u.port, u.pathname, u.search, u.hash, u.username, [...u.searchParams]])(new URL("HTTPS://a:b@Bücher.example:443/a/../ö b?x=1+2&y=%zz%C3%A5%ff&&z#h i"))
[new URL("../c?d", "https://example.com/a/b/"), new URL("//[::1]:8080", new URL("http://example.com")), new URL("mailto:owner@example.com").origin, URL.canParse("/a"), URL.parse("x", "y"), URL.name]
new URL("example.com")
((u) => { const p = u.searchParams; p.set("q", "a b&c"); p.append("n", 1); u.hash = "x"; u.port = "99"; u.pathname = "/ä"; const before = u.href; u.search = "k=v"; const pairs = [...p]; p.delete("k"); return [before, pairs, `${u}`]; })(new URL("https://example.com/?q=1&r=~&q=2"))
((p) => { p.sort(); p.delete("b", "2"); return [p.toString(), p.size, p.getAll("b"), p.get("z"), p.has("b", "3"), [...p.keys()], [...p.values()], Object.fromEntries(new URLSearchParams(p))]; })(new URLSearchParams("?b=2&a=%E2%82%AC&b=3"))
[String(new URLSearchParams({a: "!'()*~ +/😀\ud800", b: undefined, c: [1, 2]})), String(new URLSearchParams(new Map([["a", 1]]))), String(new URLSearchParams())]
new URLSearchParams(["ab"])
[[...new TextEncoder().encode("a€😀\ud800")], new TextEncoder().encode() instanceof Uint8Array, ((r) => [r.read, r.written])(new TextEncoder().encodeInto("a😀€", new Uint8Array(6)))]
[new TextDecoder().decode(new Uint8Array([0xef, 0xbb, 0xbf, 97, 0xe2, 0x82, 98, 0xff])), new TextDecoder("latin1").decode(new Uint8Array([228]).buffer), new TextDecoder("utf-16le").decode(new Uint16Array([0xfeff, 0x20ac])), new TextDecoder("UTF8").encoding]
((d) => [...new TextEncoder().encode("€😀")].map((byte) => d.decode(new Uint8Array([byte]), {stream: true})).join("|") + d.decode())(new TextDecoder())
(() => { try { return new TextDecoder("utf-8", {fatal: true}).decode(new Uint8Array([0xe2])); } catch (error) { return error instanceof TypeError; } })()
new TextDecoder("klingon")
[btoa("å\0a"), atob("5Q Bh\n"), atob("YQ"), atob("YQ=="), btoa(12)]
btoa("€")
atob("YQ=")
((o) => { o.self = o; const c = structuredClone(o); return [c.self === c, c.m !== o.m, c.m.get(1) === c.d, c.d, [...c.s], c.r.flags, [...c.b], c.e instanceof RangeError, c.e.cause, 1 in c.a, c.a.length]; })(((d) => ({d, m: new Map([[1, d]]), s: new Set([1]), r: /a/gi, b: new Uint8Array([1, 2]).subarray(1), e: new RangeError("x", {cause: 2}), a: [1, , 3]}))(new Date(5)))
Object.keys(structuredClone(JSON.parse('{"__proto__": {"a": 1}}')))
structuredClone({f() {}})
[Object.groupBy([1, 2, 3], (n) => n % 2), [...Map.groupBy("aba", (c) => c)], [...new Set([1, 2]).union(new Set([3])).difference(new Set([1]))], Object.keys(Promise.withResolvers()).sort()]
[[3, 1].toSorted(), [1, 2].at(-1), [1, 2].findLast((n) => n < 2), "aa".replaceAll("a", "b"), new Error("a", {cause: 1}).cause, new Map([[1, 2]]).keys().map((n) => n + 1).toArray()]
["$12".match(/(?<=\$)(?<n>\d+)/).groups.n, "é😀1".match(/\p{L}|\p{Emoji_Presentation}/gu), "é".normalize("NFD").replace(/\p{Diacritic}/gu, "")]
[crypto.getRandomValues(new Uint32Array(3)).length, typeof performance.now()]
