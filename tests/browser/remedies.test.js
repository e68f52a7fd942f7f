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
    await playground.page.locator("#scrubber").evaluate((scrubber, seconds) => {
      scrubber.value = seconds;
      scrubber.dispatchEvent(new InputEvent("input", { bubbles: true }));
    }, seconds);
    await playground.settled();
    assert.match(await playground.text("#moment h2"), new RegExp(`subject ${event}`));
    assert.equal(await playground.page.locator('.stance[data-policy="weighted"] .brakes').count(), brakes);
  }
});

test("with brakes in the config, the ranking shows whom a policy would brake", async (t) => {
  const playground = await open(t, "--example", "thrashing", "--config", config("brakes.yaml", "brake: {pods: true}"));
  assert.match(await playground.text('.ranking[data-policy="weighted"] .brakes'), /^Brakes thrasher at/);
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
