// Whatever is changed, the node stays one that could exist, and every part of the page shows the same one.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { deflateSync } from "node:zlib";

import { open } from "./fixtures.js";
import { REPOSITORY, crowdedPod, example } from "./support.js";

const MIB = 1 << 20;
const CASES_PER_EXAMPLE = 8;
const SIZES = [0, 16, 96, 600, 2048, 8192].map((mib) => mib * MIB);

function dice(seed) {
  const next = () => (seed = (seed * 48271) % 2147483647);
  const pick = (choices) => choices[next() % choices.length];
  return { pick, maybe: (choices) => (next() % 3 === 0 ? pick(choices) : undefined) };
}

function someEdits({ pick, maybe }, keys) {
  const pod = () => ({
    ram: maybe(SIZES),
    swap: maybe(SIZES),
    request: maybe(SIZES),
    limit: maybe(SIZES),
    choice: maybe(["enabled", "disabled"]),
  });
  return {
    ram: maybe(SIZES.slice(3)),
    swap: maybe(SIZES),
    balloon: maybe(SIZES.slice(0, 4)),
    swapBehavior: maybe(["no-swap", "limited-swap", "unlimited-swap", "workload-controlled-swap"]),
    pods: Object.fromEntries([pick(keys), pick(keys), pick([...keys, "default/new"])].map((key) => [key, pod()])),
  };
}

/** Runs in the page. */
function read() {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const bytes = (element) => Number(element.dataset.bytes ?? NaN);
  const figures = (row) => all("[data-figure]", row).map((one) => [one.dataset.figure, bytes(one)]);
  const parts = (bar) =>
    all(`[data-bar="${bar}"] [data-part]`).map((one) => [one.dataset.part, one.textContent, bytes(one)]);
  const chosen = document.querySelector('#pods [aria-pressed="true"]');
  return {
    pods: Object.fromEntries(all("#pods [data-pod]").map((row) => [row.dataset.pod, Object.fromEntries(figures(row))])),
    table: ["RAM", "swap"].map((name) => chosen.querySelector(`[data-figure="${name}"]`).lastChild.textContent),
    fields: ["#pod-ram", "#pod-swap"].map((field) => document.querySelector(field).value),
    limit: document.querySelector("#pod-limit").value,
    ram: parts("RAM"),
    swap: parts("Swap"),
    notes: document.querySelector("#notes").textContent,
  };
}

const toBytes = (text) => parseFloat(text) * 1024 ** ["", "Ki", "Mi", "Gi"].indexOf(text.replace(/[\d.]/g, ""));
// The page rounds to a whole Ki or Mi, or to a tenth of a Gi.
const isAbout = (text, bytes) =>
  Math.abs(toBytes(text) - bytes) <= toBytes(text.replace(/[\d.]+/, text.endsWith("Gi") ? "0.05" : "0.5"));

function check(shown, edits, key, swapSize) {
  const pods = Object.values(shown.pods);
  assert.ok(pods.reduce((sum, pod) => sum + (pod.swap || 0), 0) <= swapSize, "the pods have more swap than the node");
  for (const [name, pod] of Object.entries(shown.pods))
    assert.ok(!(pod.swap > pod.allowance), `${name} is over its allowance`);
  if (swapSize === 0) assert.deepEqual(shown.swap, []);

  const [pod, edit] = [shown.pods[key], edits.pods[key]];
  if (edit.limit) assert.ok(!(pod.RAM > edit.limit), "it is over its limit");
  if (pod.RAM < edit.ram || pod.swap < edit.swap) assert.ok(shown.notes.includes(key), "no note says why it has less");
  for (const [index, [bytes, bar]] of [
    [pod.RAM, shown.ram],
    [pod.swap, shown.swap],
  ].entries()) {
    if (!bytes) continue;
    assert.ok(isAbout(shown.fields[index], bytes) && isAbout(shown.table[index], bytes), "its field or row differs");
    const isIts = ([, label, drawn]) => label.startsWith(key.replace("default/", "")) && drawn === bytes;
    assert.ok(bar.some(isIts), "the picture differs");
  }
  assert.equal(
    shown.ram.some(([part]) => part === "excess"),
    /short of holding/.test(shown.notes),
  );
}

test("after seeded changes to each example, no pod has more than it can, and fields, table and picture agree", async (t) => {
  const playground = await open(t, "--example", "crowded");
  await playground.click("#pods .link");
  const names = readdirSync(join(REPOSITORY, "examples")).filter((file) => file.endsWith(".json"));
  for (const [index, name] of names.map((file) => file.replace(".json", "")).entries()) {
    const { pods, machine } = example(name).sample;
    const [random, keys] = [dice(index + 1), pods.map(({ info }) => `${info.namespace}/${info.name}`)];
    for (let count = 0; count < CASES_PER_EXAMPLE; count++) {
      const edits = someEdits(random, keys);
      const pod = Object.keys(edits.pods).at(-1);
      const state = JSON.stringify({ apiVersion: "swapwarden.io/v1", example: name, setup: { edits }, pod });
      await playground.follow(`#state=${deflateSync(state).toString("base64url")}`);
      const shown = await playground.page.evaluate(read);
      try {
        assert.equal(await playground.page.locator("#error").count(), 0);
        check(shown, edits, pod, edits.swap ?? machine.swapTotal);
      } catch (error) {
        assert.fail(`${error.message}\n${state}\n${JSON.stringify(shown)}`);
      }
    }
  }
});

test("a pod that is set above its limit is shown at it, with a note", async (t) => {
  const playground = await open(t);
  await playground.choose("#pod", "default/besteffort");
  await playground.type("#pod-limit", "96Mi");
  await playground.type("#pod-ram", "600Mi");
  assert.equal(await playground.page.inputValue("#pod-ram"), "96Mi");
  assert.match(
    await playground.text("#notes"),
    /besteffort would be \S+ above its limit, and the kernel would kill it/,
  );
});

test("a small pod that becomes the largest keeps its name in the picture, and the excess is marked", async (t) => {
  const playground = await open(t, "--example", "crowded");
  await playground.choose("#pod", crowdedPod("cron"));
  await playground.type("#pod-ram", "8Gi");
  assert.match(await playground.text(`#pods [data-pod="${crowdedPod("cron")}"] .grown`), /▲ [78]/);
  await playground.choose("#pod", crowdedPod("dns"));
  assert.match(await playground.text('[data-bar="RAM"] .legend'), /cron.*more than fits/);
});

test("the system keeps its memory on a node that is overfilled, and requests past the node get a note", async (t) => {
  const playground = await open(t, "--example", "sandboxes");
  const system = () => playground.page.getAttribute('[data-bar="RAM"] [data-part="system"]', "data-bytes");
  const before = Number(await system());
  await playground.type("#node-swap", "0");
  assert.match(await playground.text("#notes"), /short of holding/);
  assert.ok((await system()) >= before - MIB, `${await system()} against ${before}`);
  await playground.click("#reset");
  await playground.type("#pod-request", "10Gi");
  assert.match(await playground.text("#notes"), /pods request 10.*the scheduler would not place them all/);
});
