import { workflow } from "croft";
import { type FeedItem, parse_feed, parse_html } from "croft/std";

export default workflow<FeedItem>(
  {
    description: "Posts each new entry of a feed to Slack",
    // "blog" is an http connection to the site, so the feed may need a key. For a public one, ctx.web.get(url) does too.
    connections: ["blog", "slack"],
    triggers: [{
      poll: {
        every: "15 minutes",
        fetch: async (ctx) => {
          const { body } = await ctx.blog.get("/feed.xml");
          return { items: parse_feed(body).items.toReversed() }; // feeds put the newest first
        },
        key: (entry) => entry.id,
      },
    }],
    concurrency: { limit: 1 }, // which keeps the posts in order
  },
  async (ctx, entry) => {
    const summary = parse_html(entry.summary || entry.content).text();
    const teaser = summary.length > 300 ? `${summary.slice(0, 300)}…` : summary;
    const { ts } = await ctx.slack.post_message({ channel: "#news", text: `*${entry.title}*\n${teaser}\n${entry.link}` });
    return ts;
  },
);
