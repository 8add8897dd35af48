import { CroftError, workflow } from "croft";

const APPROVER = "me@example.com";

interface Request {
  payment_intent: string;
  reason: string;
}

export default workflow<Request>(
  {
    description: "Refunds a Stripe payment once a person has approved it",
    connections: ["stripe"],
    input: {
      type: "object",
      properties: { payment_intent: { type: "string" }, reason: { type: "string" } },
      required: ["payment_intent", "reason"],
    },
    // A second request for the same payment waits, and then sees the first one's refund.
    concurrency: { limit: 1, key: (request) => request.payment_intent },
  },
  async (ctx, { payment_intent, reason }) => {
    const refunds = await ctx.stripe.list_refunds({ payment_intent });
    if (refunds.items.some((refund) => refund.status !== "failed" && refund.status !== "canceled")) {
      return { outcome: "already refunded" };
    }

    const payment = await ctx.stripe.get_payment_intent({ id: payment_intent });
    const money = new Intl.NumberFormat("en-US", { style: "currency", currency: payment.currency });
    // Stripe counts in minor units: cents, but whole yen. Its docs list the few currencies that break this rule.
    const amount = money.format(payment.amount_received / 10 ** money.resolvedOptions().maximumFractionDigits!);

    const approval = ctx.hook<{ approve: boolean }>("approve", {
      prompt: `Refund ${amount}? The reason given: ${reason}`,
      schema: { type: "object", properties: { approve: { type: "boolean" } }, required: ["approve"] },
      approvers: APPROVER,
      notify: APPROVER,
      timeout: "3 days",
    });
    try {
      if (!(await approval).approve) return { outcome: "declined", by: approval.answered_by };
    } catch (error) {
      if (error instanceof CroftError && error.code === "hook_timeout") return { outcome: "unanswered" };
      throw error;
    }

    const refund = await ctx.stripe.create_refund({ payment_intent, amount: payment.amount_received });
    return { outcome: "refunded", refund: refund.id, amount, by: approval.answered_by };
  },
);
