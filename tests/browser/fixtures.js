// One browser for each file of tests, and a tab for each test that fails it on any complaint.

import assert from "node:assert/strict";
import { after } from "node:test";

import { Playground, launch, serve } from "./support.js";

const browser = await launch();
after(() => browser.close());

export async function visit(test, url, options) {
  const playground = await Playground.open(browser, url, options);
  test.after(async () => {
    await playground.page.close();
    assert.deepEqual(playground.complaints, []);
  });
  return playground;
}

/** A small node with one culprit. */
export const SMALL = ["--example", "kubelet-evicts-bystanders"];

/** With no words, on the small node. */
export const start = (test, ...words) => serve((stop) => test.after(stop), ...(words.length ? words : SMALL));

/** The page of `swapwarden playground WORDS`. */
export const open = async (test, ...words) => visit(test, await start(test, ...words));
