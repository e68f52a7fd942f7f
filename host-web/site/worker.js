// Passes the page's requests to the modules in host-web/engine, files and transpiler, one at a time.

import { add } from "./policies.js";

/** @typedef {{module: "engine" | "files" | "transpiler", request: string, files: Uint8Array[]}} Job */
/** @typedef {{lengths: number[], policies: {digest: string, modules: Record<string, number[]>}[]}} Index */
/** @typedef {[string, Uint8Array<ArrayBuffer>, [string, Uint8Array<ArrayBuffer>][]]} Transpiled */

/** @param {string} path */
const beside = (path) => new URL(path, import.meta.url).href;

/** @param {string} path */
async function get(path) {
  const response = await fetch(beside(path));
  if (!response.ok) throw new Error(`${path} did not load: HTTP ${response.status}`);
  return response;
}

/** @param {Job["module"]} name */
async function load(name) {
  const module = await import(beside(`${name}.js`));
  await module.default();
  return module;
}

/** Joins what host-web/bundler/src/policies.rs has cut up. */
async function addBuiltIns() {
  /** @type {[Index, ArrayBuffer]} */
  const [{ lengths, policies }, stored] = await Promise.all([
    get("policies.json").then((response) => response.json()),
    get("policies.bin").then((response) => response.arrayBuffer()),
  ]);
  const bytes = new Uint8Array(stored);
  let end = 0;
  const pieces = lengths.map((length) => bytes.subarray(end, (end += length)));
  for (const { digest, modules } of policies) {
    const joined = Object.entries(modules).map(async ([name, order]) => {
      return /** @type {const} */ ([name, await new Blob(order.map((piece) => pieces[piece])).arrayBuffer()]);
    });
    await add(digest, beside("bindings.js"), await Promise.all(joined), true);
  }
}

/** @param {Uint8Array} component */
async function addUpload(component) {
  /** @type {Transpiled} */
  const [digest, script, modules] = (await load("transpiler")).transpile(component);
  const url = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
  await add(digest, url, modules, false).finally(() => URL.revokeObjectURL(url));
  return JSON.stringify(digest);
}

const ready = Promise.all([load("engine"), addBuiltIns()]);

/** @param {Job} job */
async function answer({ module, request, files }) {
  const [engine] = await ready;
  if (module === "engine") return engine.answer(request, files[0] ?? new Uint8Array());
  return module === "files" ? (await load("files")).answer(request, files) : addUpload(files[0]);
}

addEventListener("message", async ({ data }) => {
  try {
    postMessage(["answer", await answer(data)]);
  } catch (thrown) {
    // A module refuses with a text. Anything else may have left it in any state.
    postMessage([typeof thrown === "string" ? "refusal" : "crash", String(thrown)]);
  }
});
