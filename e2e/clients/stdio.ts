// Usage: stdio.ts BINARY PROTOCOL. It sends each kind of request through `croft mcp`, and prints the results.
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { newClient, sendEachRequest } from "./requests.ts";

const [command, protocol] = process.argv.slice(2);
const { CROFT_URL = "", CROFT_KEY = "" } = process.env;
const client = newClient(protocol);
await client.connect(new StdioClientTransport({ command, args: ["mcp"], env: { CROFT_URL, CROFT_KEY } }));
console.log(JSON.stringify({ protocol: client.getNegotiatedProtocolVersion(), ...(await sendEachRequest(client)) }));
await client.close();
