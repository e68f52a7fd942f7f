// WASI with nothing granted, as in host-native/src/sandbox/wasi.rs: the same clocks, random numbers and limits.

const MOST_CALLS = 10_000;
const MOST_RANDOM_BYTES = 4096n;
const TAIL_CHARACTERS = 1024;
const PANIC = "panicked at ";

/** The policy did what no policy may. */
class Misdeed extends Error {}

/**
 * @param {string} api
 * @param {string} name
 */
function refusal(api, name) {
  if (api === "wasi:cli/exit") return "it called exit";
  if (/^wasi:(sockets|http)\//.test(api)) return `it tried to use the network (${api}), which a policy cannot`;
  if (api.startsWith("wasi:filesystem/")) return `it tried to use files (${api}), which a policy cannot`;
  return `it called the import ${api} ${name}, which no host provides`;
}

/** Every stream and pollable. */
class Handle {
  /** @param {Wasi} wasi */
  constructor(wasi) {
    this.wasi = wasi;
  }
  checkWrite() {
    return this.wasi.charge(4096n);
  }
  /** @param {Uint8Array} bytes */
  write(bytes) {
    const text = new TextDecoder().decode(bytes.slice(-TAIL_CHARACTERS));
    this.wasi.printed = this.wasi.charge(this.wasi.printed + text).slice(-TAIL_CHARACTERS);
  }
  /** @param {Uint8Array} bytes */
  blockingWriteAndFlush(bytes) {
    this.write(bytes);
  }
  flush() {
    this.wasi.charge(undefined);
  }
  blockingFlush() {
    this.flush();
  }
  read() {
    throw this.wasi.charge({ tag: "closed" });
  }
  blockingRead() {
    this.read();
  }
  subscribe() {
    return this.wasi.charge(new Handle(this.wasi));
  }
  block() {
    this.flush();
  }
  ready() {
    return this.wasi.charge(true);
  }
}

/** The host of one instance. */
export class Wasi {
  calls = 0;
  state = 0n;
  /** The end of what it printed. */
  printed = "";

  /**
   * Counts a call to the host, and passes its answer on.
   * @template T
   * @param {T} answer
   */
  charge(answer) {
    if (++this.calls > MOST_CALLS) throw new Misdeed(`it went past the limit of ${MOST_CALLS} calls to the host`);
    return answer;
  }

  random() {
    this.state = BigInt.asUintN(64, this.state * 6364136223846793005n + 1442695040888963407n);
    return this.state;
  }

  /** @param {bigint} length */
  randomBytes(length) {
    if (length > MOST_RANDOM_BYTES) {
      throw new Misdeed(`it asked for more than ${MOST_RANDOM_BYTES} random bytes at once`);
    }
    return Uint8Array.from({ length: Number(length) }, () => Number(this.random() >> 56n));
  }

  /**
   * @param {string} api
   * @param {string} name
   * @param {unknown} first The call's first argument.
   */
  answer(api, name, first) {
    switch (api) {
      case "wasi:cli/environment":
        return name === "initialCwd" ? undefined : [];
      case "wasi:filesystem/preopens":
        return [];
      case "wasi:cli/stdin":
      case "wasi:cli/stdout":
      case "wasi:cli/stderr":
        return new Handle(this);
      case "wasi:cli/terminal-stdin":
      case "wasi:cli/terminal-stdout":
      case "wasi:cli/terminal-stderr":
        return undefined;
      case "wasi:io/poll":
        return Uint32Array.from(/** @type {Handle[]} */ (first).keys());
      case "wasi:clocks/monotonic-clock":
        return name === "now" || name === "resolution" ? 1n : new Handle(this);
      case "wasi:clocks/wall-clock":
        return { seconds: 0n, nanoseconds: 1 };
      case "wasi:random/insecure-seed":
        return [this.random(), this.random()];
      case "wasi:random/random":
      case "wasi:random/insecure":
        return name.endsWith("U64") ? this.random() : this.randomBytes(/** @type {bigint} */ (first));
      default:
        throw new Misdeed(refusal(api, name));
    }
  }

  /** Every interface, with any function or resource that the bindings look for. */
  imports() {
    /** @type {(make: (name: string) => unknown) => object} */
    const anything = (make) => new Proxy({}, { get: (_, name) => make(String(name)) });
    return anything((api) =>
      anything((name) =>
        /^[A-Z]/.test(name) ? Handle : (/** @type {unknown} */ first) => this.charge(this.answer(api, name, first)),
      ),
    );
  }

  /**
   * What the policy did, in an operator's words.
   * @param {unknown} thrown
   */
  explain(thrown) {
    if (thrown instanceof Misdeed) return thrown;
    const at = this.printed.lastIndexOf(PANIC);
    if (at >= 0) return new Error(`it ${this.printed.slice(at).split("\n", 2).join(" ")}`);
    if (this.printed.includes("memory allocation of")) return new Error("it grew its memory past the limit");
    return new Error(`it trapped: ${thrown instanceof Error ? thrown.message : thrown}`);
  }
}
