// Starts the built binary's playground, and opens it in Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";

import { chromium } from "playwright-core";

export const REPOSITORY = resolve(import.meta.dirname, "../..");
export const TARGET = resolve(REPOSITORY, process.env.CARGO_TARGET_DIR ?? "target");
const BINARY = process.env.SWAPWARDEN_BINARY ?? join(TARGET, "release/swapwarden");
export const POLICIES = ["kubelet", "accessible-swap", "memory-first", "swap-signal", "weighted"];

export const scratch = mkdtempSync(join(tmpdir(), "swapwarden-browser-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

export function write(name, content) {
  writeFileSync(join(scratch, name), content);
  return join(scratch, name);
}

export function run(program, words, options = {}) {
  const env = { ...process.env, KUBECONFIG: "/dev/null", ...options.env };
  return execFileSync(program, words, {
    cwd: scratch,
    encoding: "utf8",
    stdio: "pipe",
    maxBuffer: 1 << 28,
    ...options,
    env,
  });
}

export const swapwarden = (...words) => run(BINARY, words);

/** What the command line says of bad input, after "error: ". */
export function refusal(...words) {
  try {
    swapwarden(...words);
  } catch (error) {
    assert.equal(error.status, 2);
    return error.stderr.trim().replace(/^error: /, "");
  }
  assert.fail(`swapwarden took ${words}`);
}

/** JSON, with each integer that a double cannot hold as a BigInt. */
export const parseExactly = (text) =>
  JSON.parse(text, (_, value, { source }) => (/^-?\d{16,}$/.test(source) ? BigInt(source) : value));

export const example = (name) => JSON.parse(readFileSync(join(REPOSITORY, `examples/${name}.json`), "utf8"));

/** `cleanup` takes a function to call at the end. Returns the address. */
export async function serve(cleanup, ...words) {
  const server = spawn(BINARY, ["playground", "--port", "0", ...words], {
    cwd: scratch,
    stdio: ["ignore", "pipe", "ignore"],
  });
  cleanup(() => server.kill());
  const exited = once(server, "exit").then(([status]) => [`it exited with ${status}`]);
  const [url] = await Promise.race([once(createInterface(server.stdout), "line"), exited]);
  assert.match(url, /^http:\/\/127\.0\.0\.1:\d+\/$/);
  return url;
}

export function launch() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const paths = process.env.PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  const executablePath = process.env.CHROMIUM ?? paths.find(existsSync);
  assert.ok(executablePath, "these tests need Chromium on PATH, or its path in CHROMIUM");
  return chromium.launch({ executablePath });
}

/** One tab. Each action returns once the page has drawn its result. */
export class Playground {
  /** Console errors, exceptions, and requests to another origin. */
  complaints = [];

  static async open(browser, url, options = {}) {
    const page = await browser.newPage({ viewport: { width: 1360, height: 900 }, ...options });
    page.setDefaultTimeout(60_000);
    const playground = new Playground(page, new URL(url).origin);
    await page.goto(url);
    await playground.settled();
    return playground;
  }

  constructor(page, origin) {
    this.page = page;
    page.on(
      "console",
      (message) => ["error", "warning"].includes(message.type()) && this.complaints.push(message.text()),
    );
    page.on("pageerror", (error) => this.complaints.push(String(error)));
    page.on("request", (request) => new URL(request.url()).origin === origin || this.complaints.push(request.url()));
  }

  async settled() {
    await this.page.evaluate(() => new Promise(requestAnimationFrame));
    await this.page.locator('#app[aria-busy="false"]').waitFor({ state: "attached" });
  }

  async click(selector) {
    await this.page.click(selector);
    await this.settled();
  }

  async choose(selector, value) {
    await this.page.selectOption(selector, value);
    await this.settled();
  }

  async type(selector, text) {
    await this.page.fill(selector, text);
    await this.page.locator(selector).blur();
    await this.settled();
  }

  async press(selector, key) {
    await this.page.press(selector, key);
    await this.settled();
  }

  async upload(...paths) {
    if (!(await this.page.isVisible("dialog"))) await this.click("#open");
    await this.page.setInputFiles("#files", paths);
    await this.settled();
  }

  text(selector) {
    return this.page.textContent(selector);
  }

  /** The pods in a policy's column, as far as they show. */
  order(policy) {
    return this.page.locator(`.ranking[data-policy="${policy}"] li .name`).allTextContents();
  }

  act(policy) {
    return this.text(`.ranking[data-policy="${policy}"] .act`);
  }

  /** `kind` is link, config, test, capture or decisions. It comes back to the first tab. */
  async exported(kind) {
    await this.click("#tab-export");
    await this.click(`#export-${kind}`);
    const text = await this.page.inputValue("#exported");
    await this.click("#tab-now");
    return text;
  }
}
