import { workflow } from "croft";

export default workflow({ triggers: [{ webhook: true }], connections: ["http"] }, async (ctx, { n }: { n: number }) => {
  let total = 0;
  for (let i = 0; i < n; i++) total += (await ctx.http.post("/echo", { json: { i } })).body.i;
  return total;
});
