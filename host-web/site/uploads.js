// Holds the user's transpiled policies, and runs them for host-web/runner/src/upload.rs.

import { Wasi } from "./wasi.js";

const INTERFACE = "swapwarden:policy/decide@1.0.0";
const REMEDIES = "swapwarden:policy/remedies@1.1.0";
const useDefault = () => ({ tag: "use-default" });

/** @typedef {Record<string, (...parameters: unknown[]) => unknown>} Exports */
/** @typedef {(core: (name: string) => unknown, imports: object) => Record<string, Exports>} Instantiate */
/** @typedef {{instantiate: Instantiate, cores: Map<string, WebAssembly.Module>}} Policy */

/** @type {Map<string, Policy>} */
const policies = new Map();

/**
 * @param {string} digest
 * @param {string} scriptUrl
 * @param {(readonly [string, BufferSource])[]} modules
 */
export async function add(digest, scriptUrl, modules) {
  if (policies.has(digest)) return;
  const { instantiate } = await import(scriptUrl);
  const cores = new Map();
  for (const [name, bytes] of modules) cores.set(name, await WebAssembly.compile(bytes));
  policies.set(digest, { instantiate, cores });
}

export const digests = () => [...policies.keys()];

/**
 * A fresh instance. A browser has no fuel, so the page is told while the policy runs, and ends this
 * worker if that lasts too long.
 * @param {string} digest
 */
export function start(digest) {
  const { instantiate, cores } = /** @type {Policy} */ (policies.get(digest));
  const wasi = new Wasi();
  const end = () => postMessage(["returned", digest]);
  postMessage(["running", digest]);
  try {
    const interfaces = instantiate((name) => cores.get(name), wasi.imports());
    /** @type {Exports} */
    const exports = { brakes: useDefault, offload: useDefault, ...interfaces[REMEDIES], ...interfaces[INTERFACE] };
    /** @type {(name: string, parameters: unknown[]) => unknown} */
    const call = (name, parameters) => {
      try {
        const answer = exports[name](...parameters);
        return name === "validate" ? { Ok: answer } : answer;
      } catch (thrown) {
        // The bindings throw the error of a WIT result.
        if (name === "validate" && thrown instanceof Error && "payload" in thrown) return { Err: thrown.payload };
        throw wasi.explain(thrown);
      }
    };
    return { call, end };
  } catch (thrown) {
    end();
    throw wasi.explain(thrown);
  }
}
