import { workflow } from "croft";

export default workflow({ triggers: [{ webhook: true }] }, async (ctx, { n }: { n: number }) => {
  const values = await Promise.all(Array.from({ length: n }, (_, i) => ctx.step("step", () => i)));
  return values.reduce((total, value) => total + value, 0);
});
