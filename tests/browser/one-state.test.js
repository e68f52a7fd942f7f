// The node, the config, the policies and the user's changes are separate inputs, whose order does not matter.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { inflateSync } from "node:zlib";

import { SMALL, open, start, visit } from "./fixtures.js";
import { REPOSITORY, config, example, nodeFiles, parseExactly, refusal, swapwarden, write } from "./support.js";

function ofAnotherNode(path, index) {
  const { name } = JSON.parse(readFileSync(nodeFiles()[1], "utf8")).metadata;
  return write(`other-${index}.json`, readFileSync(path, "utf8").replaceAll(`"${name}"`, '"other"'));
}

test("a config that the command line refuses is refused in its words, and changes nothing", async (t) => {
  const playground = await open(t);
  const before = await playground.exported("link");
  for (const text of [
    "settings: {hard-headrom: 50%}",
    "settings: {hard-headroom: lots}",
    "policy: wieghted",
    'settings: {swap-for: {"runtime=jvm": 4GB}}',
    'settings: {expendable: ["team in (ci"]}',
    'protect: {pods: ["team in (ci"]}',
    "brake: {pod: true}",
  ]) {
    await playground.upload(config("bad.yaml", text));
    const [shown, native] = [await playground.text("#error span"), refusal("rank", ...SMALL, "--config", "bad.yaml")];
    assert.equal(shown.replace("bad.yaml: ", ""), native.replace("bad.yaml: ", ""));
  }
  await playground.upload(config("bad.yaml", "overrides: [{nodeLabels: {a: b}, config: {settings: {nope: 1}}}]"));
  assert.match(await playground.text("#error"), /unknown setting nope/);
  await playground.click("#close");
  assert.equal(await playground.exported("link"), before);
  assert.doesNotMatch(await playground.text("#notes"), /your config/);
});

test("a bad shadow, override, apiVersion or kind is refused as the agent's own check refuses it", async (t) => {
  const playground = await open(t);
  for (const text of [
    "apiVersion: swapwarden.io/v1\nshadow: {policy: kublet}",
    "apiVersion: swapwarden.io/v1\nshadow: {policy: kubelet, settings: {nope: 1}}",
    "apiVersion: swapwarden.io/v1\noverrides: [{nodeLabels: {a: b}, config: {policy: wieghted}}]",
    "apiVersion: swapwarden/v1\nmode: observe",
    "apiVerison: swapwarden.io/v1\nmode: observe",
    "apiVersion: swapwarden.io/v1\nkind: Cofnig\nmode: observe",
  ]) {
    await playground.upload(write("bad.yaml", text));
    assert.equal(await playground.text("#error span"), refusal("agent", "--check-config", "--config", "bad.yaml"));
  }
});

test("an override applies to whichever node is shown, in either order", async (t) => {
  const capture = example("thrashing");
  capture.sample.node.labels = { pool: "guarded" };
  const node = write("guarded.json", JSON.stringify(capture));
  const override = "{nodeLabels: {pool: guarded}, config: {protect: {pods: [app=thrasher]}}}";
  const guarding = write("values.yaml", `config:\n  overrides: [${override}]\n`);
  const native = parseExactly(swapwarden("rank", node, "--config", guarding, "-o", "json"));
  for (const files of [
    [guarding, node],
    [node, guarding],
  ]) {
    const playground = await open(t);
    for (const file of files) await playground.upload(file);
    assert.equal(await playground.act("weighted"), "Holds back");
    assert.deepEqual((await playground.decisions()).policies.at(-1), native);
    await playground.choose("#example", "thrashing");
    assert.equal(await playground.act("weighted"), "Evicts thrasher");
  }
});

test("a config and a changed setting carry over to another example, until each is taken back", async (t) => {
  const playground = await open(t);
  await playground.type("#set-ram-weight", "7");
  await playground.upload(config("mine.yaml", "settings: {swap-weight: 3}\nprotect: {pods: [app=thrasher]}"));
  await playground.choose("#example", "thrashing");
  const weights = () => Promise.all(["ram", "swap"].map((one) => playground.page.inputValue(`#set-${one}-weight`)));
  assert.deepEqual(await weights(), ["7", "3"]);
  assert.equal(await playground.act("weighted"), "Holds back");
  await playground.click("#reset");
  assert.deepEqual(await weights(), ["1", "3"]);
  await playground.click("#close-config");
  assert.equal(await playground.act("weighted"), "Evicts thrasher");
});

test("pasted pieces add up in any order, and pods alone name no victim", async (t) => {
  const files = nodeFiles();
  const native = parseExactly(swapwarden("compare", "-o", "json", ...files));
  for (const [first, ...rest] of [
    [0, 1, 2, 3],
    [3, 2, 1, 0],
    [1, 0, 3, 2, 0],
  ]) {
    const playground = await open(t);
    await playground.paste(readFileSync(files[first], "utf8"));
    if (first === 0) {
      assert.match(await playground.text("#finding"), /^The node's memory use is unknown\. swapwarden evicts nobody/);
      assert.equal(await playground.page.locator("#finding em, .victim").count(), 0);
    } else {
      assert.match(await playground.text("#notes"), /not shown yet.*kubectl get pods/);
    }
    for (const next of rest) await playground.paste(readFileSync(files[next], "utf8"));
    assert.deepEqual(await playground.decisions(), native);
  }
});

test("the pieces of another node do not mix with the first one's", async (t) => {
  const files = nodeFiles();
  const name = JSON.parse(readFileSync(files[1], "utf8")).metadata.name;
  const playground = await open(t);
  await playground.upload(...files);
  await playground.paste(readFileSync(files[0], "utf8").replaceAll(`"${name}"`, '"other"'));
  assert.match(await playground.text("#finding"), /memory use is unknown/);
});

test("a capture or another node's files get nothing of the node before", async (t) => {
  const [pods, node, summary, configz] = nodeFiles();
  const eager = JSON.parse(readFileSync(configz, "utf8"));
  eager.kubeletconfig.evictionHard["memory.available"] = "1900Mi";
  const first = [pods, node, summary, write("eager.json", JSON.stringify(eager))];
  const playground = await open(t);
  for (const next of [[join(REPOSITORY, "examples/idle.json")], [pods, node, summary].map(ofAnotherNode)]) {
    await playground.upload(...first);
    assert.match(await playground.act("kubelet"), /^Evicts (?!nobody)/);
    await playground.upload(...next);
    assert.deepEqual(await playground.decisions(), parseExactly(swapwarden("compare", "-o", "json", ...next)));
  }
});

test("a cluster's pods add up with one Node and its summary, and another node's summary loses nothing", async (t) => {
  const [pods, node, summary] = nodeFiles();
  const list = JSON.parse(readFileSync(pods, "utf8"));
  const elsewhere = structuredClone(list.items[0]);
  Object.assign(elsewhere.metadata, { name: "elsewhere", uid: "elsewhere" });
  elsewhere.spec.nodeName = "other";
  const all = write("cluster.json", JSON.stringify({ ...list, items: [...list.items, elsewhere] }));
  const native = parseExactly(swapwarden("compare", "-o", "json", all, node, summary));
  const playground = await open(t);
  for (const file of [all, node, summary]) await playground.paste(readFileSync(file, "utf8"));
  assert.deepEqual(await playground.decisions(), native);

  await playground.upload(ofAnotherNode(summary, 0));
  assert.match(await playground.text("#error"), /it is about node other, and the open files are about/);
  await playground.click("#close");
  assert.deepEqual(await playground.decisions(), native);
});

test("a setting that carries over to another example is said to be in force", async (t) => {
  const playground = await open(t);
  await playground.type("#set-hard-headroom", "1900Mi");
  await playground.choose("#example", "idle");
  assert.match(await playground.text("#notes"), /Your own settings are in force: hard-headroom/);
  assert.match(await playground.text(".headline .lede"), /^Without your changes: Nothing is wrong/);
  await playground.click("#reset-settings");
  assert.match(await playground.text(".headline"), /not short of memory.*left\. Nothing is wrong/);
});

test("a link holds only what its node needs of the config, and says so", async (t) => {
  const capture = example("thrashing");
  capture.sample.node.labels = { pool: "ours" };
  const text = `protect: {pods: [app=secret-1]}
shadow: {policy: kubelet}
swap: {grants: [{pods: team=secret-2, podCap: 1Gi}]}
density: [{pods: team=secret-3, nodes: pool=secret-4, factor: 4}]
overrides:
  - {nodeLabels: {pool: secret-5}, config: {settings: {ram-weight: 9}}}
  - {nodeLabels: {pool: ours}, config: {protect: {pods: [app=thrasher, app=secret-6]}}}`;
  const playground = await open(t);
  await playground.upload(write("ours.json", JSON.stringify(capture)), config("pools.yaml", text));
  const link = await playground.exported("link");
  assert.doesNotMatch(inflateSync(Buffer.from(link.split("#state=")[1], "base64url")).toString(), /secret/);
  const other = await visit(t, link);
  assert.equal(await other.act("weighted"), "Holds back");
  assert.deepEqual(await other.decisions(), await playground.decisions());
  await playground.click("#tab-export");
  await playground.click("#export-link");
  assert.match(await playground.text("#caveats"), /your config as it applies to this node/);
});

test("a replay says that it leaves changes to the node out", async (t) => {
  const playground = await open(t, join(REPOSITORY, "examples/leak.jsonl.gz"));
  await playground.type("#node-ram", "8Gi");
  assert.equal(await playground.text("#origin"), "Your data");
  assert.match(await playground.text("#notes"), /without your changes to the node/);
  assert.match(await playground.text("#finding"), /the node is short of memory\. swapwarden evicts subject/);
  await playground.click("#tab-now");
  assert.match(await playground.text("#origin"), /with your changes/);
});

test("a link from a replay gives the same second and verdict, also after a reload", async (t) => {
  const url = await start(t);
  const playground = await visit(t, url);
  await playground.choose("#example", "leak");
  const atEviction = await playground.text("#finding");
  await playground.press("#scrubber", "PageDown");
  const finding = await playground.text("#finding");
  assert.notEqual(finding, atEviction);
  const link = await playground.exported("link");

  const other = await visit(t, url);
  await other.follow(new URL(link).hash);
  for (const reloads of [false, true]) {
    if (reloads) await other.page.reload();
    await other.settled();
    assert.equal(await other.text("#finding"), finding);
  }
});

test("a link from one's own recording keeps the second, and warns both sides", async (t) => {
  const playground = await open(t, join(REPOSITORY, "examples/leak.jsonl.gz"));
  await playground.press("#scrubber", "PageDown");
  const caveat = new RegExp(`only the round at ${(await playground.text("#finding")).match(/[\d.]+ s/)[0]}.*calmer`);
  await playground.click("#tab-export");
  assert.match(await playground.text("#caveats"), caveat);
  const other = await visit(t, await playground.page.inputValue("#exported"));
  assert.match(await other.text("#notes"), caveat);
});
