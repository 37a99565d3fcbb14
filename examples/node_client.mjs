// Finishes a run from Node 20, with no packages. docs/protocol.md is all that it relies on.
//
//     export BLINDTRIAL_URL=http://127.0.0.1:8000 BLINDTRIAL_TOKEN=...
//     node examples/node_client.mjs SLUG [STAGE]

import { setTimeout as sleep } from "node:timers/promises";

const [slug, stage = "practice"] = process.argv.slice(2);
const url = (process.env.BLINDTRIAL_URL ?? "http://127.0.0.1:8000").replace(/\/+$/, "");
const PATIENCE_MS = 60_000;

// The agent: one lane's action. On mountain car it pushes the way that the car is moving.
function policy(observation, space) {
  if (space.type !== "Discrete") return anyAction(space);
  return (space.start ?? 0) + (observation[1] >= 0 ? space.n - 1 : 0);
}

function anyAction(space) {
  if (space.type === "Tuple") return space.spaces.map(anyAction);
  if (space.type === "Dict") {
    return Object.fromEntries(space.keys.map((key, i) => [key, anyAction(space.spaces[i])]));
  }
  if (space.type === "Text") return [...space.charset][0].repeat(space.min_length);
  return Array.isArray(space.start) ? space.start : filled(space.shape ?? [], space.start ?? 0);
}

function filled([length, ...rest], value) {
  return length === undefined ? value : Array.from({ length }, () => filled(rest, value));
}

// Returns the reply, or throws the refusal. Asking again is safe, so it waits out a restart.
async function request(path, body) {
  const options = {
    method: body ? "POST" : "GET",
    headers: {
      Authorization: `Bearer ${process.env.BLINDTRIAL_TOKEN ?? ""}`,
      "Content-Type": "application/json",
    },
    body: JSON.stringify(body),
  };
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    let status, reply;
    try {
      const signal = AbortSignal.timeout(PATIENCE_MS);
      const response = await fetch(`${url}/api/v1${path}`, { ...options, signal });
      [status, reply] = [response.status, await response.json()];
    } catch (error) {
      [status, reply] = [503, { message: `No answer from ${url}: ${error.cause ?? error}` }];
    }
    if (status < 300) return reply;
    const passing = status === 503 || reply.code === "rate_limited";
    if (!passing || Date.now() > deadline) throw Object.assign(new Error(reply.message), reply);
    await sleep(1000 * (reply.retry_after ?? 0.5));
  }
}

async function play(run, task) {
  const path = `/runs/${run.id}/tasks/${task.name}/steps`;
  // A server that crashed asks again for the steps that it had not saved.
  const unsaved = new Map([[0, { seq: 0 }]]);
  let seq = 0;
  for (;;) {
    let reply;
    try {
      reply = await request(path, unsaved.get(seq));
    } catch (refusal) {
      if (refusal.code !== "out_of_turn" || !unsaved.has(refusal.expected)) throw refusal;
      seq = refusal.expected;
      continue;
    }
    if (reply.done.every(Boolean)) return;
    for (const old of unsaved.keys()) {
      if (old > reply.saved_seq) break;
      unsaved.delete(old);
    }
    seq += 1;
    if (!unsaved.has(seq)) {
      // A learner would also read reply.rewards, .first, .terminated, .truncated and .frozen.
      const actions = reply.observations.map((seen) => policy(seen, task.action_space));
      unsaved.set(seq, { seq, actions });
    }
  }
}

try {
  if (!slug) throw new Error("Usage: node node_client.mjs SLUG [practice|validation|test]");
  const run = await request(`/competitions/${encodeURIComponent(slug)}/runs`, { stage });
  if (run.status !== "open") throw new Error(`Your ${stage} run ${run.id} is already under way.`);
  await Promise.all(run.tasks.map((task) => play(run, task)));
  const { id, status, scores } = await request(`/runs/${run.id}`);
  console.log(JSON.stringify({ id, status, scores }));
} catch (error) {
  console.error(`Error: ${error.message}`);
  process.exit(1);
}
