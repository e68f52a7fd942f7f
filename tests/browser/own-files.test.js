// What users bring: files of a node, and policies.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";

import { open } from "./fixtures.js";
import { REPOSITORY, TARGET, example, nodeFiles, parseExactly, refusal, run, swapwarden, write } from "./support.js";

const WASM = ["--target", "wasm32-wasip2"];

function hostilePolicy() {
  const components = join(TARGET, "components");
  const flags = ["--locked", "--profile", "component", "--package", "hostile-policy", "--target-dir", components];
  run("cargo", ["build", ...WASM, ...flags], { cwd: REPOSITORY });
  return join(components, "wasm32-wasip2/component/hostile_policy.wasm");
}

test("a policy that loops or misbehaves is stopped, and the others go on", async (t) => {
  const playground = await open(t);
  await playground.upload(hostilePolicy());
  const column = '.ranking[data-policy="hostile"]';
  for (const [misdeed, message] of [
    ["loop", /was stopped after 3 s/],
    ["grow-memory", /memory past the limit/],
    ["recurse", /trapped/],
    ["unknown-container", /container/],
  ]) {
    await playground.type("#set-misdeed", misdeed);
    assert.match(await playground.text(`${column} .invalid`), message);
    assert.equal((await playground.order("weighted"))[0], "grower");
  }
  await playground.type("#set-misdeed", "none");
  assert.equal((await playground.order("hostile"))[0], "grower");
});

test("kubectl's files open together, as Windows saves them too", async (t) => {
  const files = nodeFiles();
  const native = parseExactly(swapwarden("compare", "-o", "json", ...files));
  const windows = (path) => Buffer.from(`\ufeff${readFileSync(path, "utf8").replaceAll("\n", "\r\n")}`, "utf16le");
  const playground = await open(t);
  await playground.upload(...files.map((path, index) => write(`${index}.txt`, windows(path))));
  assert.equal(await playground.text("#origin"), "Your data");
  assert.deepEqual(parseExactly(await playground.exported("decisions")), native);
  assert.deepEqual(parseExactly(await (await open(t, ...files)).exported("decisions")), native);
});

test("a node can be dropped or pasted", async (t) => {
  const playground = await open(t);
  for (const [how, name, first] of [
    ["drop", "thrashing", "thrasher"],
    ["paste", "kubelet-evicts-bystanders", "grower"],
  ]) {
    const send = ([how, text]) => {
      const data = new DataTransfer();
      if (how === "drop") data.items.add(new File([text], "node.json"));
      else data.setData("text", text);
      const init = { bubbles: true, cancelable: true, dataTransfer: data };
      const event = how === "drop" ? new DragEvent(how, init) : new ClipboardEvent(how, init);
      // Firefox lets a script give a paste no data of its own.
      document.body.dispatchEvent(Object.defineProperty(event, "clipboardData", { value: data }));
    };
    await playground.page.evaluate(send, [how, JSON.stringify(example(name))]);
    await playground.settled();
    assert.equal((await playground.order("weighted"))[0], first);
    assert.equal(await playground.text("#origin"), "Your data");
  }
});

test("a bad file gets the command line's message, and the state stays", async (t) => {
  const playground = await open(t);
  await playground.type("#node-ram", "3Gi");
  const before = await playground.exported("link");
  const pod = { kind: "Pod", metadata: { name: "a" }, spec: { nodeName: "n" } };
  pod.spec.containers = [{ name: "app", resources: { requests: { memory: "1GB" } } }];
  for (const [name, content] of Object.entries({
    "empty.json": "",
    "cut.json": JSON.stringify(example("idle")).slice(0, 500),
    "table.txt": "NAME   READY   STATUS    RESTARTS   AGE\nweb    1/1     Running   0          1d\n",
    "quantity.json": JSON.stringify(pod),
    "future.json": JSON.stringify({ ...example("idle"), apiVersion: "swapwarden.io/v9" }),
    "module.wasm": Buffer.from("\0asm\x01\0\0\0"),
    "component.wasm": Buffer.from("\0asm\x0d\0\x01\0"),
  })) {
    await playground.upload(write(name, content));
    const words = name.endsWith(".wasm") ? ["--example", "idle", "--policy", name] : [name];
    assert.equal(await playground.text("#error span"), refusal("rank", ...words));
  }
  await playground.click("#close");
  assert.equal(await playground.exported("link"), before);
});

test("names in HTML stay text, and the page could not run them anyway", async (t) => {
  const html = '<img src=x onerror="window.ran=1"><b id="injected">';
  const capture = example("thrashing");
  capture.sample.node.name = html;
  capture.sample.pods.find(({ info }) => info.name === "thrasher").info.name = html;
  const playground = await open(t);
  await playground.upload(write("html.json", JSON.stringify(capture)));
  assert.equal((await playground.order("weighted"))[0], html);
  for (const tab of ["grow", "export", "now"]) {
    await playground.click(`#tab-${tab}`);
    assert.ok((await playground.text("#finding")).includes(html));
    assert.equal(await playground.page.locator("#injected, [onerror]").count(), 0);
  }
  assert.deepEqual(playground.complaints, []);

  const violated = await playground.page.evaluate(async () => {
    const violation = new Promise((resolve) => document.addEventListener("securitypolicyviolation", resolve));
    document.body.append(Object.assign(document.createElement("script"), { text: "window.ran = 1" }));
    return [(await violation).blockedURI, window.ran];
  });
  assert.deepEqual(violated, ["inline", undefined]);
  for (let tries = 0; tries < 100 && !playground.complaints.length; tries++) await playground.settled();
  assert.match(playground.complaints.pop(), /Content.Security.Policy/);
});

test("a config chooses the policy, and an export says what it leaves out", async (t) => {
  const playground = await open(t);
  const protect = "protect: {pods: [{labels: {app: besteffort}}]}";
  await playground.upload(write("mine.yaml", `apiVersion: swapwarden.io/v1\npolicy: memory-first\n${protect}\n`));
  assert.equal(await playground.act("memory-first"), "Evicts innocent");
  assert.match(
    await playground.exported("config"),
    /^# .* without its overrides.*policy: memory-first.*app=besteffort/s,
  );
});

test("a recording's guard rails hold in every view, and do not pass to the next node", async (t) => {
  const recorded = gunzipSync(readFileSync(join(REPOSITORY, "examples/leak.jsonl.gz"))).toString();
  const guarded = recorded.replaceAll('["kube-system"],"pods":[]', '[],"pods":[{"namespaces":["default"]}]');
  assert.notEqual(guarded, recorded);
  const playground = await open(t);
  await playground.upload(write("guarded.jsonl", guarded));
  await playground.click("#open-moment");
  await playground.type("#set-hard-headroom", "2Gi");
  assert.equal(await playground.act("weighted"), "Holds back");

  await playground.upload(write("next.json", JSON.stringify(example("kubelet-evicts-bystanders"))));
  assert.equal(await playground.act("weighted"), "Evicts grower");
  await playground.click("#reset");
  assert.equal(await playground.act("weighted"), "Evicts nobody");
});

test("a policy that the page refuses at the start leaves it working", async (t) => {
  const weighted = readFileSync(join(TARGET, "components/wasm32-wasip2/component/policy_weighted.wasm"));
  // An empty custom section makes it another file of the same name.
  const playground = await open(t, "--policy", write("fork.wasm", Buffer.concat([weighted, Buffer.from([0, 1, 0])])));
  assert.match(await playground.text("#error"), /that of a built-in policy/);
  await playground.choose("#example", "thrashing");
  assert.equal(await playground.act("weighted"), "Evicts thrasher");
});
