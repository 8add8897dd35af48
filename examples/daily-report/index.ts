import { workflow } from "croft";

export default workflow(
  {
    description: "Mails yesterday's order count and total on weekday mornings",
    triggers: [{ schedule: "0 8 * * 1-5", timezone: "UTC" }],
    connections: ["email"],
  },
  async (ctx) => {
    const yesterday = new Date(ctx.trigger.scheduled_at ?? Date.now());
    yesterday.setUTCDate(yesterday.getUTCDate() - 1);
    const day = yesterday.toISOString().slice(0, 10);

    const { rows } = await ctx.records.query(
      "SELECT count(*) AS orders, coalesce(sum(total), 0) AS total FROM orders WHERE date = ?",
      [day],
    );
    const summary = `${day}: ${rows[0].orders} orders, ${rows[0].total} in total`;
    await ctx.email.send({ to: "me@example.com", subject: "Orders", text: summary });
    return summary;
  },
);
