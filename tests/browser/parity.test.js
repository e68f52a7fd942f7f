// The browser and the native host run the same components, and have to agree on every field.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { open } from "./fixtures.js";
import { POLICIES, REPOSITORY, example, parseExactly, swapwarden, write } from "./support.js";

async function agrees(playground, ...input) {
  const native = parseExactly(swapwarden("compare", "-o", "json", ...input));
  assert.deepEqual(
    native.policies.map(({ policy }) => policy),
    POLICIES,
  );
  assert.deepEqual(parseExactly(await playground.exported("decisions")), native);
  for (const { policy, pods } of native.policies) {
    const names = pods.map(({ name }) => name);
    assert.deepEqual((await playground.order(policy)).slice(0, 4), names.slice(0, 4), policy);
  }
  return native;
}

test("every policy decides every example as the native host does", async (t) => {
  const playground = await open(t);
  const files = readdirSync(join(REPOSITORY, "examples"));
  const offered = await playground.page.locator("#example option").evaluateAll((all) => all.map((one) => one.value));
  assert.deepEqual(
    files.filter((file) => !offered.includes(file.split(".")[0])),
    [],
  );
  for (const name of offered) {
    await playground.choose("#example", name);
    // A modelled node, or one round of a recording, reaches the command line as a capture.
    const isCapture = files.includes(`${name}.json`);
    const input = isCapture ? ["--example", name] : [write("node.json", await playground.exported("capture"))];
    // A recording brings its agent's guard rails along.
    if (files.includes(`${name}.jsonl.gz`)) {
      input.push("--config", write("config.yaml", await playground.exported("config")));
    }
    await agrees(playground, ...input, ...POLICIES.flatMap((policy) => ["--policy", policy]));
  }
});

test("byte counts above 2^53 stay exact", async (t) => {
  const capture = example("kubelet-evicts-bystanders");
  const { node, machine, pods } = capture.sample;
  const grower = pods.find(({ info }) => info.name === "grower");
  const [ram, used, request] = [2n ** 60n + 1n, 2n ** 59n + 3n, 2n ** 55n + 5n];
  node.capacity = node.allocatable = machine.total = machine.allPods.memoryLimit.val = JSON.rawJSON(ram);
  node.swapCapacity = machine.swapTotal = machine.swapFree = JSON.rawJSON(ram + 6n);
  for (const counters of [grower.counters, grower.containers.app, machine.root, machine.allPods]) {
    counters.memory = counters.workingSet = counters.anon = JSON.rawJSON(used);
  }
  grower.info.containers[0].request = JSON.rawJSON(request);
  const file = write("huge.json", JSON.stringify(capture));
  const playground = await open(t);
  await playground.upload(file);

  const { policies } = await agrees(playground, file);
  const ranked = policies.at(-1).pods.find(({ name }) => name === "grower");
  assert.deepEqual([ranked.workingSetBytes, ranked.requestBytes], [used, request]);
  assert.equal(policies[0].pressure.availableBytes, ram - used);
});

test("the command line's settings and config reach the page", async (t) => {
  const config = write("config.yaml", "apiVersion: swapwarden.io/v1\nprotect: {pods: [{labels: {app: grower}}]}\n");
  const words = ["--example", "kubelet-evicts-bystanders", "--config", config];
  words.push("--set", "hard-headroom=90%", "--set", "evict-first=app=swapper", "--set", "swap-behavior=NoSwap");
  const { policies } = await agrees(await open(t, ...words), ...words);
  assert.equal(policies.at(-1).verdict.hold, "protected");
});

test("a replay acts when the native one does", async (t) => {
  const playground = await open(t, join(REPOSITORY, "examples/leak.jsonl.gz"));
  const flags = POLICIES.flatMap((name) => ["--policy", name]);
  const native = JSON.parse(swapwarden("replay", "--example", "leak", "-o", "json", ...flags));
  const shown = await playground.page.locator("#first-actions dd").allTextContents();
  const expected = [...native.policies, native.agent].map(({ firstAction }) =>
    firstAction ? `At ${firstAction.seconds.toFixed(1)} s` : "Never.",
  );
  assert.deepEqual(
    shown.map((text) => text.match(/At [\d.]+ s(?=: (Evicts|Holds))/)?.[0] ?? text),
    expected,
  );

  const stance = '.stance[data-policy="weighted"] .act';
  assert.equal(await playground.text(stance), "Evicts subject");
  await playground.press("#scrubber", "Home");
  await playground.press("#scrubber", "PageUp");
  assert.equal(await playground.text(stance), "Evicts nobody");
  await playground.click("#open-moment");
  assert.equal(await playground.act("weighted"), "Evicts nobody");
});
