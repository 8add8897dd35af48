import { workflow } from "croft";

export default workflow({ triggers: [{ webhook: true }] }, async (ctx, { n }: { n: number }) => {
  let total = 0;
  for (let i = 0; i < n; i++) total += await ctx.step("step", () => i);
  return total;
});
