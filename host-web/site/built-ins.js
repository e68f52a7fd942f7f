// Holds the built-in policies' core modules, and runs them for host-web/runner/src/built_in.rs.

/** @typedef {{lengths: number[], policies: {digest: string, pieces: number[]}[]}} Index */
/** @typedef {Record<string, (...parameters: number[]) => number> & {memory: WebAssembly.Memory}} Exports */

/** @type {Map<string, WebAssembly.Module>} */
const modules = new Map();

// A built-in calls WASI only to print a panic.
const panic = () => {
  throw new Error("it panicked");
};
const NO_IMPORTS = new Proxy({}, { get: () => new Proxy({}, { get: () => panic }) });

/**
 * Joins what host-web/bundler/src/policies.rs has cut up.
 * @param {Index} index
 * @param {ArrayBuffer} stored
 */
export async function addBuiltIns({ lengths, policies }, stored) {
  let end = 0;
  const all = lengths.map((length) => new Uint8Array(stored, (end += length) - length, length));
  for (const { digest, pieces } of policies) {
    modules.set(digest, await WebAssembly.compile(await new Blob(pieces.map((piece) => all[piece])).arrayBuffer()));
  }
}

export const builtInDigests = () => [...modules.keys()];

/** A fresh instance. It is dropped after one decision, so no answer is ever freed. */
export class Core {
  /** @param {string} digest */
  constructor(digest) {
    const module = /** @type {WebAssembly.Module} */ (modules.get(digest));
    this.exports = /** @type {Exports} */ (new WebAssembly.Instance(module, NO_IMPORTS).exports);
  }

  memory() {
    return new Uint8Array(this.exports.memory.buffer);
  }

  /**
   * Takes an `Image` of host-web/runner/src/abi.rs, and returns the answer's address.
   * @param {string} name
   * @param {Uint8Array} bytes
   * @param {Uint32Array} blocks
   */
  call(name, bytes, blocks) {
    const image = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    const allocate = this.exports.cabi_realloc;
    let [memory, address] = [this.memory(), 0];
    // Backwards, so that a block's pointers are filled in before it is copied.
    for (let at = blocks.length - 4; at >= 0; at -= 4) {
      const start = blocks[at];
      const length = blocks[at + 1];
      address = allocate(0, 0, blocks[at + 2], length);
      // Growth detaches the buffer.
      if (memory.length === 0) memory = this.memory();
      memory.set(bytes.subarray(start, start + length), address);
      if (at > 0) image.setUint32(blocks[at + 3], address, true);
    }
    const run = ["decide@1.0.0", "remedies@1.1.0"]
      .map((api) => this.exports[`swapwarden:policy/${api}#${name}`])
      .filter(Boolean)[0];
    // Few arguments are passed as they are, and many by their address.
    return name === "validate" ? run(image.getUint32(0, true), image.getUint32(4, true)) : run(address);
  }
}
