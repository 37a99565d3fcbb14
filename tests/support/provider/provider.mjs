// A real OpenID Connect provider on loopback. Usage: node provider.mjs REDIRECT_URI
// It prints its issuer, and signs in whatever address is typed into its form.
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(issuer, {
  clients: ["course", "slow-clock"].map((client_id) => ({
    client_id,
    client_secret: "test-secret",
    redirect_uris: [process.argv[2]],
  })),
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: ["test-cookies"] },
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], profile: ["preferred_username"] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({
      sub,
      email: sub.replace(/^unverified /, ""),
      email_verified: !sub.startsWith("unverified "),
      preferred_username: sub.split("@")[0],
    }),
  }),
});
const handle = provider.callback();

async function interact(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") {
    response.setHeader("Content-Type", "text/html");
    return response.end(`<!doctype html><title>University</title><link rel="icon" href="data:,">
      <form method="post"><label>Address<input name="login"></label><button>Log in</button></form>`);
  }
  const accountId = new URLSearchParams(await text(request)).get("login");
  if (!accountId) return provider.interactionFinished(request, response, { error: "access_denied" });
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

server.on("request", async (request, response) => {
  if (request.url.startsWith("/interaction/")) return interact(request, response);
  // Metadata that names another issuer than the one that signs the tokens.
  if (request.url === "/other/.well-known/openid-configuration") {
    const real = await (await fetch(`${issuer}/.well-known/openid-configuration`)).json();
    return response.end(JSON.stringify({ ...real, issuer: `${issuer}/other` }));
  }
  // This client's tokens are issued a day ago, and so have expired.
  if (atob(request.headers.authorization?.match(/^Basic (.*)/)?.[1] ?? "").startsWith("slow-clock")) {
    const now = Date.now;
    Date.now = () => now() - 86_400_000;
    response.on("finish", () => (Date.now = now));
  }
  return handle(request, response);
});
console.log(`issuer ${issuer}`);
