// Growth, brakes, and hot and cold memory, as the page draws them.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { open } from "./fixtures.js";
import { REPOSITORY, config, crowdedPod, swapwarden } from "./support.js";

test("it opens on the crowded node, where a small pod that grows goes alone", async (t) => {
  const playground = await open(t, "--set", "ram-weight=1");
  assert.equal(await playground.page.inputValue("#example"), "crowded");
  await playground.choose("#pod", crowdedPod("cron"));
  await playground.click("#tab-grow");
  const steps = await playground.page.locator('.why[data-policy="weighted"] .steps b').allTextContents();
  assert.deepEqual(steps, [`Evicts ${crowdedPod("cron").replace("default/", "")}`, "The node is calm"]);
});

test("a replay shows who grew, and a brake from when it is set until its release", async (t) => {
  const playground = await open(t);
  await playground.choose("#example", "crowded-leak");
  assert.match(await playground.text('[data-course="grown"]'), /^subject\+1\.\dGi/);
  assert.match(await playground.text('[data-course="steady"]'), /^20 steady pods/);
  assert.ok((await playground.page.locator("#courses .chart .brake-limit").count()) > 0);

  const recording = join(REPOSITORY, "examples/crowded-leak.jsonl.gz");
  const { timeline } = JSON.parse(swapwarden("replay", recording, "-o", "json"));
  for (const [event, brakes] of [
    ["braked", 1],
    ["released", 0],
  ]) {
    const { seconds } = timeline.find(({ events }) => events.some((one) => one.event === event));
    await playground.scrub(seconds);
    assert.match(await playground.text("#moment h2"), new RegExp(`subject ${event}`));
    assert.equal(await playground.page.locator('.stance[data-policy="weighted"] .brakes').count(), brakes);
  }
});

test("a replay names the eviction at any second, whom each first brakes and evicts, and the account", async (t) => {
  const playground = await open(t, "--example", "crowded");
  await playground.choose("#example", "crowded-leak");
  assert.match(await playground.text("#account .aside"), /^\S+ in the \d+ s up to [\d.]+ s, by weighted$/);
  assert.match(await playground.text("#account .pod"), /^subject\+\S+may go$/);
  assert.equal(await playground.page.locator('#account [data-charged^="steady"]').count(), 0);
  const firsts = await playground.page.locator("#first-actions dd").allTextContents();
  assert.match(firsts.at(-1), /^At [\d.]+ s: Brakes subject at \S+ At [\d.]+ s: Evicts subject\./);
  assert.doesNotMatch(firsts[0], /Brakes/);
  for (const key of ["Home", "End"]) {
    await playground.press("#scrubber", key);
    assert.match(await playground.text("#finding"), /The agent evicted subject at [\d.]+ s/);
  }
});

test("a bad release charges only its own pods, and on a working day nobody goes", async (t) => {
  const playground = await open(t, "--example", "crowded");
  await playground.choose("#example", "bad-release");
  const charged = await playground.page.locator('#account .pod:has-text("may go") .name').allTextContents();
  assert.deepEqual(charged.sort(), ["release-0", "release-1", "release-2"]);
  await playground.choose("#example", "working-day");
  assert.match(await playground.text("#finding"), /short of memory\. swapwarden holds back/);
  assert.match(await playground.text("#first-actions dd:last-child"), /Holds back.*so they wait/);
});

test("what is taken home from a replay is the second that it shows", async (t) => {
  const playground = await open(t, "--example", "crowded");
  await playground.choose("#example", "leak");
  const { timeline } = JSON.parse(swapwarden("replay", join(REPOSITORY, "examples/leak.jsonl.gz"), "-o", "json"));
  const { seconds, unixTime } = timeline[5];
  await playground.scrub(seconds);
  assert.equal(JSON.parse(await playground.exported("capture")).sample.unixTime, unixTime);
});

test("with brakes in the config, the ranking shows whom a policy would brake", async (t) => {
  const playground = await open(t, "--example", "thrashing", "--config", config("brakes.yaml", "brake: {pods: true}"));
  assert.match(await playground.text('.ranking[data-policy="weighted"] .brakes'), /^Brakes thrasher at/);
  assert.equal(await playground.page.locator(".ranking .brakes").count(), 1, "a kubelet has no brakes");
});

test("more sandboxes fit as the swap slider moves, about as many as plan says", async (t) => {
  const playground = await open(t, "--example", "sandboxes");
  await playground.choose("#pod", "default/sandbox-2");
  await playground.click("#tab-fit");
  const bytes = (name) =>
    playground.page.getAttribute(`#warmth [aria-pressed="true"] [data-figure="${name}"]`, "data-bytes");
  assert.ok((await bytes("hot")) > 0 && (await bytes("cold")) > 3 * (await bytes("hot")));

  const copies = async () => Number((await playground.text("#copies")).split(" ").at(-1));
  const [pool] = JSON.parse(swapwarden("plan", join(REPOSITORY, "examples/sandboxes.json"), "-o", "json")).pools;
  const [withItsSwap, planned] = [await copies(), pool.options[0].morePods.most];
  assert.ok(Math.abs(withItsSwap - planned) <= planned / 4, `${withItsSwap} against ${planned}`);
  await playground.press("#fit-swap", "Home");
  assert.ok((await copies()) < withItsSwap / 2);
});

test("fewer fit with a smaller factor or more pods in use, and a config's factor counts", async (t) => {
  const playground = await open(t, "--example", "sandboxes");
  await playground.choose("#pod", "default/sandbox-2");
  await playground.type("#pod-request", "200Mi");
  await playground.click("#tab-fit");
  const copies = async () => Number((await playground.text("#copies")).split(" ").at(-1));
  const usual = await copies();
  for (const [field, text] of [
    ["#fit-factor", "1.5"],
    ["#fit-active", "60%"],
  ]) {
    await playground.type(field, text);
    assert.ok((await copies()) < usual, field);
    await playground.click("#undo");
    assert.equal(await copies(), usual);
  }
  await playground.upload(config("dense.yaml", "density: [{pods: app=sandbox, nodes: pool=swap, factor: 2.5}]"));
  assert.equal(await playground.page.inputValue("#fit-factor"), "2.5");
});

test("the swap slider has a stop for each size, and follows the node's swap and Reset", async (t) => {
  const playground = await open(t, "--example", "idle");
  await playground.choose("#example", "4gb-ram-40gb-swap");
  await playground.click("#tab-fit");
  const swap = () => playground.page.getAttribute("#fit-swap", "aria-valuetext");
  const slide = () => playground.press("#fit-swap", "ArrowLeft");
  await slide();
  assert.equal(await swap(), "39Gi");
  await playground.click("#reset");
  assert.equal(await swap(), "40Gi");
  await slide();
  await playground.type("#node-swap", "7Gi");
  assert.equal(await swap(), "7Gi");
});
