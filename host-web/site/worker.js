// Passes the page's requests to the modules in host-web/engine, files and transpiler, one at a time.

import { addBuiltIns } from "./built-ins.js";
import { add } from "./uploads.js";

/** @typedef {{module: "engine" | "files" | "transpiler", request: string, files: Uint8Array[]}} Job */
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

async function loadBuiltIns() {
  const [index, stored] = await Promise.all([get("policies.json"), get("policies.bin")]);
  await addBuiltIns(await index.json(), await stored.arrayBuffer());
}

/** @param {Uint8Array} component */
async function addUpload(component) {
  /** @type {Transpiled} */
  const [digest, script, modules] = (await load("transpiler")).transpile(component);
  const url = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
  await add(digest, url, modules).finally(() => URL.revokeObjectURL(url));
  return JSON.stringify(digest);
}

const ready = Promise.all([load("engine"), loadBuiltIns()]);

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
