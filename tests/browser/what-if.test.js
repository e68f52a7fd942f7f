// Changing the node, its pods and the settings.

import assert from "node:assert/strict";
import { test } from "node:test";

import { open, start } from "./fixtures.js";
import { Playground, launch } from "./support.js";

const figure = async (playground, pod, name) =>
  (await playground.text(`[data-pod="default/${pod}"] [data-figure="${name}"]`)).replace(`${name} `, "");

test("on the small node the kubelet takes a bystander", async (t) => {
  const playground = await open(t);
  assert.equal(await playground.text("#origin"), "Real capture");
  assert.equal((await playground.order("kubelet"))[0], "besteffort");
  assert.equal((await playground.order("weighted"))[0], "grower");
  assert.match(await playground.text("#finding"), /The kubelet .* besteffort .* swapwarden .* grower/);
  assert.match(await playground.text('#placement [data-policy="weighted"]'), /offender yes/);
});

test("sliders change the victim, and undo and reset bring it back", async (t) => {
  const playground = await open(t);
  await playground.type("#set-hard-headroom-cap", "2Gi");
  await playground.press("#set-hard-headroom-slider", "End");
  assert.equal(await playground.act("weighted"), "Evicts grower");
  await playground.choose("#pod", "default/besteffort");
  for (let step = 0; step < 5; step++) await playground.press("#pod-ram-slider", "PageUp");
  assert.equal(await playground.act("weighted"), "Evicts besteffort");
  assert.match(await playground.text("#origin"), /^Modelled/);

  await playground.click("#undo");
  assert.equal(await playground.act("weighted"), "Evicts grower");
  await playground.click("#reset");
  assert.equal(await playground.act("weighted"), "Evicts nobody");
  await playground.press("#undo", "Control+z");
  assert.equal(await playground.act("weighted"), "Evicts grower");
});

test("pods come and go, and an allowance follows the request, the swap and the opt-out", async (t) => {
  const playground = await open(t, "--example", "idle");
  await playground.type("#node-ram", "4Gi");
  await playground.type("#node-swap", "40Gi");
  await playground.addPod("api");
  await playground.type("#pod-request", "1Gi");
  assert.equal(await figure(playground, "api", "allowance"), "10Gi");
  await playground.choose("#pod-choice", "Opts out");
  assert.equal(await figure(playground, "api", "allowance"), "0");
  await playground.click("#undo");
  await playground.choose("#node-behavior", "NoSwap");
  assert.equal(await figure(playground, "api", "allowance"), "0");
  await playground.click("#remove-pod");
  assert.equal(await playground.page.locator('[data-pod="default/api"]').count(), 0);
});

test("after a removal, a slider keeps to its pod while the order changes", async (t) => {
  const playground = await open(t);
  await playground.click("#remove-pod");
  const [pod, first] = [await playground.page.inputValue("#pod"), (await playground.order("weighted"))[0]];
  await playground.type("#pod-priority", "5000");
  assert.notEqual((await playground.order("weighted"))[0], first);
  assert.equal(await playground.page.inputValue("#pod"), pod);
});

test("a bad value is named, and changes nothing", async (t) => {
  const playground = await open(t);
  for (const [field, text] of [
    ["#node-ram", "4GB"],
    ["#pod-priority", "high"],
    ["#set-ram-weight", "-1"],
  ]) {
    await playground.type(field, text);
    assert.equal(await playground.page.getAttribute(field, "aria-invalid"), "true", field);
  }
  assert.ok(await playground.page.isDisabled("#undo"));
});

test("a growing pod costs bystanders under the kubelet, and only itself under the default", async (t) => {
  const playground = await open(t);
  await playground.click("#tab-grow");
  const steps = (policy) => playground.page.locator(`.why[data-policy="${policy}"] .steps b`).allTextContents();
  assert.deepEqual(await steps("weighted"), ["Evicts grower", "The node is calm"]);
  assert.equal((await steps("kubelet"))[0], "Evicts besteffort");
  assert.match(await playground.text("#growth"), /A model, not a measurement/);
});

test("every view fits 400 px in both themes, and every control has a name and takes the focus", async (t) => {
  const url = await start(t);
  const backgrounds = new Set();
  for (const colorScheme of ["light", "dark"]) {
    const browser = await launch(colorScheme);
    t.after(() => browser.close());
    const playground = await Playground.open(browser, url, { viewport: { width: 400, height: 800 }, colorScheme });
    const { page } = playground;
    backgrounds.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
    await playground.choose("#example", "leak");
    for (const tab of ["now", "grow", "fit", "replay", "export"]) {
      await playground.press(`#tab-${tab}`, "Enter");
      assert.equal(await page.getAttribute(`#tab-${tab}`, "aria-current"), "page");
      const overflow = await page.locator("html").evaluate((root) => root.scrollWidth - root.clientWidth);
      assert.equal(overflow, 0, tab);
      const unusable = await page.locator("button:enabled, input, select, textarea, a").evaluateAll((controls) => {
        const isNamed = (one) => one.ariaLabel || one.labels?.length || (one.matches("button, a") && one.textContent);
        return controls.filter((one) => !isNamed(one) || one.tabIndex < 0).map((one) => one.outerHTML);
      });
      assert.deepEqual(unusable, []);
    }
    assert.deepEqual(playground.complaints, []);
  }
  assert.equal(backgrounds.size, 2);
});
