import { workflow } from "croft";
import { to_csv } from "croft/std";

const TIMEZONE = "Europe/Stockholm";
const CHANNEL = "#sales";

export default workflow(
  {
    description: "Shares the last seven days' sales by item in Slack, as CSV, on Monday mornings",
    triggers: [{ schedule: "0 9 * * mon", timezone: TIMEZONE }],
    connections: ["slack"],
  },
  async (ctx) => {
    // sv-SE writes dates as ISO 8601 does.
    const today = (ctx.trigger.scheduled_at ?? new Date()).toLocaleDateString("sv-SE", { timeZone: TIMEZONE });
    const { rows } = await ctx.records.query(
      `SELECT item, count(*) AS orders, round(sum(total), 2) AS total FROM orders
       WHERE date >= ?::DATE - 7 AND date < ?::DATE GROUP BY item ORDER BY total DESC, item`,
      [today, today],
    );
    if (rows.length === 0) {
      await ctx.slack.post_message({ channel: CHANNEL, text: `No orders in the week before ${today}.` });
      return null;
    }

    const total = rows.reduce((sum, row) => sum + row.total, 0).toLocaleString("en-GB", { style: "currency", currency: "EUR" });
    const file = await ctx.files.put(`sales/${today}.csv`, to_csv(rows, { bom: true }), { content_type: "text/csv" });
    await ctx.slack.upload_file({ channel: CHANNEL, file, initial_comment: `${total} in the week before ${today}.` });
    return file.name;
  },
);
