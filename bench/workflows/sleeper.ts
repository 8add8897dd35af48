import { workflow } from "croft";

export default workflow({ triggers: [{ webhook: true }] }, (ctx) => ctx.sleep("7 days"));
