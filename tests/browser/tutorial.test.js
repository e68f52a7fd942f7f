// A policy of the user's own, from the tutorial to the command line.

import assert from "node:assert/strict";
import { copyFileSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { test } from "node:test";

import { SMALL, open } from "./fixtures.js";
import { BINARY, REPOSITORY, TARGET, config, parseExactly, run, scratch, swapwarden } from "./support.js";

/** The template, with the change that the tutorial makes to it. */
function tutorialPolicy() {
  swapwarden("policy", "new", "my-policy");
  const project = join(scratch, "my-policy");
  const tutorial = readFileSync(join(REPOSITORY, "docs/writing-a-policy.md"), "utf8");
  run("sh", ["-c", tutorial.match(/^sed .*?rm src\/lib\.rs\.old$/ms)[0]], { cwd: project });
  assert.match(readFileSync(join(project, "src/lib.rs"), "utf8"), /first_if\("job"/);
  // Where the tutorial's test has compiled the dependencies.
  const env = { CARGO_BUILD_BUILD_DIR: join(TARGET, "tmp/tutorial"), CARGO_TARGET_DIR: project };
  run("cargo", ["build", "--release", "--target", "wasm32-wasip2"], { cwd: project, env });
  return join(project, "wasm32-wasip2/release/my_policy.wasm");
}

const built = tutorialPolicy();

test("it is uploaded, ranks as it does natively, and gets sliders", async (t) => {
  const playground = await open(t);
  await playground.upload(built);
  const native = swapwarden("rank", ...SMALL, "--policy", built, "-o", "json");
  assert.deepEqual((await playground.decisions()).policies.at(-1), parseExactly(native));
  assert.equal((await playground.order("my-policy"))[0], "grower");
  await playground.press("#set-offender-excess-slider", "End");
  assert.notEqual((await playground.order("my-policy"))[0], "grower");

  const given = await open(t, "--policy", built);
  const columns = await given.page.locator(".ranking").evaluateAll((all) => all.map((one) => one.dataset.policy));
  assert.deepEqual(columns, ["weighted", "my-policy"]);
});

test("each printed command works under any file name, and agrees with the screen, with a protected pod too", async (t) => {
  for (const isProtected of [false, true]) {
    const folder = join(scratch, `home-${isProtected}`);
    mkdirSync(folder);
    symlinkSync(BINARY, join(folder, "swapwarden"));
    const file = join(folder, "ours (1); $HOME.wasm");
    copyFileSync(built, file);
    const env = { PATH: folder + delimiter + process.env.PATH };
    const shell = (command) => run("sh", ["-c", command], { cwd: folder, env });

    const playground = await open(t);
    if (isProtected) await playground.upload(config("protect.yaml", "protect: {pods: [app=grower]}"));
    await playground.choose("#policy", "weighted");
    await playground.type("#set-evict-last", "tier in (a,b)");
    await playground.upload(file);
    await playground.type("#node-ram", "1200Mi");
    await playground.type("#set-offender-excess", "200Mi");
    const act = await playground.act("my-policy");
    assert.equal(act, isProtected ? "Holds back" : "Evicts grower");

    const commands = {};
    for (const kind of ["config", "test", "capture", "decisions"]) {
      commands[kind] = await playground.takeHome(kind, folder);
    }
    const shown = await playground.decisions();
    assert.match(shell(commands.test), /^ok +playground-test.* 0 failed$/ms);
    assert.equal(/victim: .*grower/.test(readFileSync(join(folder, "playground-test.yaml"), "utf8")), !isProtected);
    assert.deepEqual(parseExactly(shell(`${commands.config} -o json`)), shown.policies.at(-1));
    assert.deepEqual(parseExactly(shell(commands.decisions)), shown);
    assert.match(shell(commands.capture), /my-policy/);
  }
});

test("a config that names it opens with it or after it, and not before", async (t) => {
  const naming = config("naming.yaml", "policy: /etc/swapwarden/policies/my_policy.wasm");
  const playground = await open(t);
  await playground.upload(naming);
  assert.match(await playground.text("#error"), /my_policy.wasm: this policy is not loaded/);
  await playground.upload(config("pinned.yaml", `policy: my_policy.wasm\npolicySha256: ${"a".repeat(64)}`), built);
  assert.match(await playground.text("#error"), /and the config pins a+$/);
  assert.equal(await playground.page.locator('.ranking[data-policy="my-policy"]').count(), 0);
  await playground.upload(naming, built);
  assert.match(await playground.text("#finding"), /my-policy would take grower first/);
});

test("a config opens without the files of its shadow and of another pool's policy", async (t) => {
  const others = [
    "policy: kubelet",
    "shadow: {policy: policies/next.wasm}",
    "overrides: [{nodeLabels: {pool: gpu}, config: {policy: policies/gpu.wasm}}]",
  ];
  const playground = await open(t);
  await playground.upload(config("others.yaml", others.join("\n")));
  assert.equal(await playground.page.locator("#error").count(), 0);
  assert.match(await playground.text("#finding"), /kubelet/);
});
