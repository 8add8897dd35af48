import { Client } from "@modelcontextprotocol/client";
import type { Client as OlderClient } from "@modelcontextprotocol/sdk/client/index.js";

export const clientInfo = { name: "Test client", version: "1" };

export function newClient(protocol: string): Client {
  return new Client(clientInfo, { versionNegotiation: { mode: protocol < "2026" ? "legacy" : { pin: protocol } } });
}

/** Uses each kind of request once, so that the client checks every answer against its schemas. */
export async function sendEachRequest(client: Client | OlderClient): Promise<object> {
  const [content] = (await client.readResource({ uri: "croft://workspaces" })).contents;
  const { workspaces } = JSON.parse("text" in content ? content.text : "");
  const scope: string = workspaces[0].scope;
  const prompt = { type: "ref/prompt", name: "explore_data" } as const;
  return {
    workspaces,
    tools: (await client.listTools()).tools.map((tool) => tool.name),
    resources: (await client.listResources()).resources.map((resource) => resource.uri),
    templates: (await client.listResourceTemplates()).resourceTemplates.map((template) => template.uriTemplate),
    prompts: (await client.listPrompts()).prompts.length,
    prompt: (await client.getPrompt({ name: prompt.name, arguments: { question: "How many?" } })).messages[0].content,
    completion: (await client.complete({ ref: prompt, argument: { name: "scope", value: "" } })).completion.values,
    put: await client.callTool({ name: "data_put", arguments: { scope, name: "café menu", value: 1 } }),
    got: (await client.readResource({ uri: `croft://${scope}/data/café menu` })).contents[0],
    refused: await client.callTool({ name: "data_put", arguments: { scope: "no/where", name: "a", value: 1 } }),
  };
}
