// Links, exports, and the site itself.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, get } from "node:http";
import { extname, join } from "node:path";
import { test } from "node:test";

import { open, start, visit } from "./fixtures.js";
import { POLICIES, REPOSITORY, example, parseExactly, refusal, scratch, swapwarden, write } from "./support.js";

async function change(playground) {
  await playground.type("#node-swap", "3Gi");
  await playground.type("#pod-priority", "-7");
  await playground.type("#set-hard-headroom", "1Gi");
  await playground.type("#set-evict-last", "app=grower\ntier in (a,b)");
}

test("a link restores an example or a node of one's own, with its changes", async (t) => {
  const playground = await open(t);
  for (const own of [false, true]) {
    if (own) await playground.upload(write("own.json", JSON.stringify(example("after-kernel-oom"))));
    const untouched = await playground.exported("decisions");
    await change(playground);
    await playground.click("#show-memory-first");
    const [link, decisions] = [await playground.exported("link"), await playground.exported("decisions")];
    assert.notEqual(decisions, untouched);
    assert.equal(new URL(link).search, "");
    assert.equal(await (await visit(t, link)).exported("decisions"), decisions);

    const cut = await visit(t, link.slice(0, -20));
    assert.match(await cut.text("#error"), /the link: it is damaged/);
    assert.equal((await cut.order("weighted"))[0], "grower");
  }
});

test("the stored links of version 1 still open", async (t) => {
  const url = await start(t);
  const [ofExample, ofCapture] = readFileSync(join(REPOSITORY, "tests/formats/links-v1.txt"), "utf8").split("\n");
  const first = await visit(t, url + ofExample);
  const values = {
    "#example": "kubelet-evicts-bystanders",
    "#node-ram": "3Gi",
    "#node-swap": "5Gi",
    "#node-balloon": "64Mi",
    "#node-behavior": "WorkloadControlledSwap",
    "#pod": "shop/api",
    "#pod-ram": "900Mi",
    "#pod-swap": "0",
    "#pod-request": "200Mi",
    "#pod-limit": "2Gi",
    "#pod-priority": "-7",
    "#pod-choice": "Opts in",
    "#set-hard-headroom": "1Gi",
  };
  for (const [field, value] of Object.entries(values)) assert.equal(await first.page.inputValue(field), value, field);
  assert.match(await first.text("#notes"), /shop\/api has 1Mi less in swap than you set/);
  assert.equal(await first.page.isChecked("#show-memory-first"), false);
  assert.equal(await first.page.locator('#pod [value="default/grower"]').count(), 0);

  const second = await visit(t, url + ofCapture);
  assert.equal(await second.text("#origin"), "Your data");
  assert.match(await second.text("#notes"), /guard rails/);
  assert.equal((await second.order("weighted"))[0], "thrasher");
  assert.equal(await second.act("weighted"), "Holds back");
});

test("an exported test passes in `policy test`, and fails for a policy that differs", async (t) => {
  const playground = await open(t);
  await change(playground);
  for (const policy of POLICIES) {
    await playground.choose("#policy", policy);
    swapwarden("policy", "test", write(`${policy}.yaml`, await playground.exported("test")), "--policy", policy);
  }
  assert.throws(() => swapwarden("policy", "test", "kubelet.yaml", "--policy", "weighted"), { status: 1 });

  const decisions = JSON.parse(await playground.exported("decisions")).policies.at(-1);
  await playground.choose("#example", "idle");
  await playground.upload(join(scratch, "weighted.yaml"));
  assert.deepEqual(JSON.parse(await playground.exported("decisions")).policies.at(-1).verdict, decisions.verdict);
});

test("an exported config only observes, and decides as the page does", async (t) => {
  const playground = await open(t);
  await change(playground);
  await playground.click("#tab-export");
  await playground.click("#export-config");
  const config = write("config.yaml", await playground.download("#download"));
  assert.match(readFileSync(config, "utf8"), /^mode: observe$/m);
  swapwarden("agent", "--check-config", "--config", config);
  const native = swapwarden(
    "rank",
    write("node.json", await playground.exported("capture")),
    "--config",
    config,
    "-o",
    "json",
  );
  assert.deepEqual(parseExactly(await playground.exported("decisions")).policies.at(-1), parseExactly(native));
});

test("the written site works on a plain web host, under any path", async (t) => {
  swapwarden("playground", "--out", "site");
  assert.match(refusal("playground", "--out", "site"), /not empty/);
  const types = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".wasm": "application/wasm",
    ".svg": "image/svg+xml",
  };
  const host = createServer(({ url }, response) => {
    const name = url.replace(/^\/some\/where\//, "") || "index.html";
    response.setHeader("content-type", types[extname(name)] ?? "application/octet-stream");
    response.end(readFileSync(join(scratch, "site", name)));
  });
  await once(host.listen(0, "127.0.0.1"), "listening");
  t.after(() => host.close());
  const playground = await visit(t, `http://127.0.0.1:${host.address().port}/some/where/`);
  await playground.choose("#example", "leak");
  assert.match(await playground.exported("link"), /\/some\/where\/#state=/);
});

test("the server answers only to loopback's names, and refuses bad input before it starts", async (t) => {
  const url = await start(t, write("own.json", JSON.stringify(example("idle"))));
  const status = async (path, host) =>
    (await once(get(url + path, { headers: { host } }), "response"))[0].resume().statusCode;
  assert.equal(await status("input-0", "localhost:8000"), 200);
  assert.equal(await status("input-0", "localhost.example.com"), 403);
  assert.equal(await status("own.json", "localhost"), 404);
  assert.match(refusal("playground", "--port", new URL(url).port), /choose another with --port/);
  assert.match(refusal("playground", "--set", "hard-headrom=1Gi"), /unknown setting hard-headrom/);
  assert.equal(refusal("playground", write("empty.json", "")), refusal("rank", join(scratch, "empty.json")));
});

test("the user's input is served only below the token, and links leave the token out", async (t) => {
  const url = await start(t, write("secret.json", JSON.stringify(example("idle"))));
  const status = async (address) => (await once(get(address), "response"))[0].resume().statusCode;
  const { origin } = new URL(url);
  assert.equal(await status(`${url}input-0`), 200);
  assert.equal(await status(`${origin}/input-0`), 404);
  assert.equal(await status(`${origin}/token-${"0".repeat(32)}/input-0`), 404);
  const link = await (await visit(t, url)).exported("link");
  assert.equal(new URL(link).pathname, "/");
});
