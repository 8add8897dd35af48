// Usage: oauth.ts URL client|sdk PROTOCOL. Given only the MCP URL, it prints the authorization URL, waits for approval, sends
// each kind of request and prints the results.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { StreamableHTTPClientTransport, UnauthorizedError, type OAuthClientProvider } from "@modelcontextprotocol/client";
import { UnauthorizedError as OlderUnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client as OlderClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as OlderTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { clientInfo, newClient, sendEachRequest } from "./requests.ts";

const [address, library, protocol] = process.argv.slice(2);
const endpoint = new URL(address);

const callback = createServer().listen(0, "127.0.0.1");
await once(callback, "listening");
const redirectUrl = `http://127.0.0.1:${(callback.address() as AddressInfo).port}/callback`;
const answer = new Promise<URLSearchParams>((resolve) =>
  callback.on("request", (request, response) => response.end("Connected", () => resolve(new URL(request.url!, redirectUrl).searchParams))),
);

type Saved<Name extends "clientInformation" | "tokens" | "discoveryState"> = Awaited<ReturnType<NonNullable<OAuthClientProvider[Name]>>>;
const saved: { client?: Saved<"clientInformation">; tokens?: Saved<"tokens">; discovery?: Saved<"discoveryState">; verifier?: string } = {};
const authProvider = {
  redirectUrl,
  clientMetadata: {
    client_name: clientInfo.name,
    redirect_uris: [redirectUrl],
    grant_types: ["authorization_code", "refresh_token"],
    token_endpoint_auth_method: library === "sdk" ? "client_secret_post" : "none",
  },
  clientInformation: () => saved.client,
  saveClientInformation: (client) => void (saved.client = client),
  tokens: () => saved.tokens,
  saveTokens: (tokens) => void (saved.tokens = tokens),
  discoveryState: () => saved.discovery,
  saveDiscoveryState: (discovery) => void (saved.discovery = discovery),
  codeVerifier: () => saved.verifier!,
  saveCodeVerifier: (verifier) => void (saved.verifier = verifier),
  redirectToAuthorization: (url) => console.log(url.href),
} satisfies OAuthClientProvider;

async function connect() {
  const [refused, transport] = [0, 1].map(() => new StreamableHTTPClientTransport(endpoint, { authProvider }));
  await assert.rejects(newClient(protocol).connect(refused), UnauthorizedError);
  await refused.finishAuth(await answer);
  const client = newClient(protocol);
  await client.connect(transport);
  return { client, negotiated: client.getNegotiatedProtocolVersion() };
}

async function connectOlder() {
  const [refused, transport] = [0, 1].map(() => new OlderTransport(endpoint, { authProvider }));
  await assert.rejects(new OlderClient(clientInfo).connect(refused), OlderUnauthorizedError);
  await refused.finishAuth((await answer).get("code")!);
  const client = new OlderClient(clientInfo);
  await client.connect(transport);
  return { client, negotiated: transport.protocolVersion };
}

const { client, negotiated } = await (library === "sdk" ? connectOlder() : connect());

// With its access token revoked, the client must refresh it.
const first = saved.tokens!;
const { client_id, client_secret = "" } = saved.client!;
const revoked = await fetch(new URL("/oauth/revoke", endpoint), {
  method: "POST",
  body: new URLSearchParams({ client_id, client_secret, token: first.access_token }),
});
assert.equal(revoked.status, 200);
const seen = await sendEachRequest(client);
assert.notEqual(saved.tokens!.refresh_token, first.refresh_token);

console.log(JSON.stringify({ protocol: negotiated, ...seen }));
await client.close();
callback.close().closeAllConnections();
