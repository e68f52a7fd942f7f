// How the controls behave, and where they are.

import assert from "node:assert/strict";
import { test } from "node:test";

import { open, start, visit } from "./fixtures.js";

test("undo steps back one typed value, and redo forward", async (t) => {
  const playground = await open(t);
  const ram = () => playground.page.inputValue("#node-ram");
  for (const size of ["3Gi", "4Gi", "5Gi"]) await playground.type("#node-ram", size);
  await playground.click("#undo");
  assert.equal(await ram(), "4Gi");
  await playground.click("#undo");
  await playground.click("#redo");
  assert.equal(await ram(), "4Gi");
  await playground.press("#undo", "Control+Shift+Z");
  assert.equal(await ram(), "5Gi");
  await playground.click("#undo");
  await playground.type("#node-ram", "6Gi");
  assert.ok(await playground.page.isDisabled("#redo"));
});

test("Ctrl+Z in a field whose value was taken brings back the old value and the old verdict", async (t) => {
  const playground = await open(t, "--example", "idle");
  const state = () => Promise.all([playground.page.inputValue("#set-hard-headroom"), playground.text("#finding")]);
  const before = await state();
  await playground.press("#set-hard-headroom", "ControlOrMeta+a");
  await playground.page.keyboard.type("1900Mi");
  await playground.press("#set-hard-headroom", "Enter");
  assert.match((await state())[1], /^The node is short/);
  await playground.press("#set-hard-headroom", "Control+z");
  assert.deepEqual(await state(), before);
});

test("rejected text does not survive a reset, or move to another pod", async (t) => {
  const playground = await open(t);
  const rejected = () => playground.page.locator('[aria-invalid="true"]').count();
  await playground.choose("#pod", "default/besteffort");
  for (const leave of [() => playground.click("#reset"), () => playground.choose("#pod", "default/innocent")]) {
    await playground.type("#pod-priority", "high");
    assert.equal(await rejected(), 1);
    await leave();
    assert.equal(await rejected(), 0);
    assert.equal(await playground.page.inputValue("#pod-priority"), "0");
  }
});

test("a bare number as a size gets a hint", async (t) => {
  const playground = await open(t);
  for (const field of ["#pod-ram", "#set-hard-headroom"]) {
    await playground.type(field, "512");
    assert.match(await playground.text(`.field:has(${field}) .invalid`), /add a unit, such as 512Mi/);
  }
  assert.ok(await playground.page.isDisabled("#undo"));
});

test("the kubelet's threshold can be changed, and the headline begins with whether the node is short", async (t) => {
  const playground = await open(t, "--example", "idle");
  assert.match(await playground.text("#finding"), /^The node is not short of memory\./);
  await playground.type("#node-threshold", "1900Mi");
  assert.match(await playground.text('.ranking[data-policy="kubelet"] .level'), /Hard/);
  await playground.choose("#example", "thrashing");
  assert.match(await playground.text("#finding"), /^The node is short of memory\. The kubelet does not notice/);
});

test("at 1280x800 the weights are in view, and a few keys away", async (t) => {
  const { page } = await visit(t, await start(t), { viewport: { width: 1280, height: 800 } });
  const box = await page.locator("#set-ram-weight-slider").boundingBox();
  assert.ok(box.y + box.height < 800, `it ends at ${box.y + box.height}`);
  let presses = 0;
  while (!(await page.evaluate(() => document.activeElement.id.startsWith("set-")))) {
    await page.keyboard.press("Tab");
    assert.ok(++presses < 16);
  }
});

test("at 390 px the threshold's label leaves the heading free", async (t) => {
  const playground = await visit(t, await start(t), { viewport: { width: 390, height: 800 } });
  for (const name of ["kubelet-evicts-bystanders", "balloon-hidden"]) {
    await playground.choose("#example", name);
    const boxes = ["h3", ".threshold text"].map((one) =>
      playground.page.locator(`[data-bar="RAM"] ${one}`).boundingBox(),
    );
    const [heading, label] = await Promise.all(boxes);
    assert.ok(label.y >= heading.y + heading.height, name);
  }
});
