// Starts the built binary's playground, and opens it in Chromium or, with BROWSER_UNDER_TEST=firefox, in Firefox.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { chromium, firefox } from "playwright-core";

export const REPOSITORY = resolve(import.meta.dirname, "../..");
export const TARGET = resolve(REPOSITORY, process.env.CARGO_TARGET_DIR ?? "target");
export const BINARY = process.env.SWAPWARDEN_BINARY ?? join(TARGET, "release/swapwarden");
export const POLICIES = ["kubelet", "accessible-swap", "memory-first", "swap-signal", "weighted"];

export const scratch = mkdtempSync(join(tmpdir(), "swapwarden-browser-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

const downloadsPath = join(scratch, "downloads");
mkdirSync(downloadsPath);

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

/** The key of a Deployment's pod on the crowded node. */
export const crowdedPod = (name) =>
  `default/${example("crowded").sample.pods.find(({ info }) => info.name.startsWith(`${name}-`)).info.name}`;

/** `cleanup` takes a function to call at the end. Returns the address. */
export async function serve(cleanup, ...words) {
  const server = spawn(BINARY, ["playground", "--port", "0", ...words], {
    cwd: scratch,
    stdio: ["ignore", "pipe", "ignore"],
  });
  cleanup(() => server.kill());
  const exited = once(server, "exit").then(([status]) => [`it exited with ${status}`]);
  const [url] = await Promise.race([once(createInterface(server.stdout), "line"), exited]);
  assert.match(url, /^http:\/\/127\.0\.0\.1:\d+\/(token-[0-9a-f]{32}\/)?$/);
  return url;
}

function find(variable, ...names) {
  const paths = process.env.PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  const path = process.env[variable] ?? paths.find(existsSync);
  assert.ok(path, `these tests need ${names[0]} on PATH, or its path in ${variable}`);
  return path;
}

/** `theme` is light or dark. Firefox takes it only when it starts. */
export function launch(theme = "light") {
  const firefoxUserPrefs = { "layout.css.prefers-color-scheme.content-override": theme === "dark" ? 0 : 1 };
  // This channel drives an unpatched Firefox, over WebDriver BiDi. From 1.65, Playwright sends it a command that
  // Firefox 153 lacks.
  return process.env.BROWSER_UNDER_TEST === "firefox"
    ? firefox.launch({
        channel: "moz-firefox",
        firefoxUserPrefs,
        downloadsPath,
        executablePath: find("FIREFOX", "firefox-esr", "firefox"),
      })
    : chromium.launch({
        downloadsPath,
        executablePath: find("CHROMIUM", "chromium", "chromium-browser", "google-chrome"),
      });
}

/** kubectl's files and the kubelet's, of a real node: its pods, Node, summary and config. */
export function nodeFiles() {
  run("tar", ["--extract", "--file", join(REPOSITORY, "tests/captures/captures.tar.gz")]);
  return ["pods", "node", "summary", "configz"].map((name) => join(scratch, `thrashing/${name}.json`));
}

export const config = (name, text) => write(name, `apiVersion: swapwarden.io/v1\n${text}\n`);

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

  /** Opens the panel of controls that has it, if one does. */
  async reveal(selector) {
    const panel = await this.page.locator(selector).evaluate((one) => one.closest(".panel[hidden]")?.dataset.panel);
    if (panel) await this.page.click(`#panel-${panel}`);
  }

  async click(selector) {
    await this.reveal(selector);
    await this.page.click(selector);
    await this.settled();
  }

  async choose(selector, value) {
    await this.reveal(selector);
    await this.page.selectOption(selector, value);
    await this.settled();
  }

  async type(selector, text) {
    await this.reveal(selector);
    // Firefox reports a change only after real keys.
    await this.page.bringToFront();
    await this.page.press(selector, "ControlOrMeta+a");
    await this.page.keyboard.type(text);
    await this.page.keyboard.press("Tab");
    await this.settled();
  }

  async press(selector, key) {
    await this.reveal(selector);
    await this.page.press(selector, key);
    await this.settled();
  }

  async scrub(seconds) {
    await this.page.locator("#scrubber").evaluate((scrubber, seconds) => {
      scrubber.value = seconds;
      scrubber.dispatchEvent(new InputEvent("input", { bubbles: true }));
    }, seconds);
    await this.settled();
  }

  async upload(...paths) {
    if (!(await this.page.isVisible("dialog"))) await this.click("#open");
    await this.page.setInputFiles("#files", paths);
    await this.settled();
  }

  /** Follows a link to this very page. */
  async follow(fragment) {
    const follow = (fragment) =>
      new Promise((resolve) => {
        addEventListener("hashchange", () => resolve(), { once: true });
        location.hash = fragment;
      });
    await this.page.evaluate(follow, fragment);
    await this.settled();
  }

  async paste(text) {
    if (!(await this.page.isVisible("dialog"))) await this.click("#open");
    // Playwright would type it line by line.
    await this.page.locator("#paste").evaluate((area, text) => {
      area.value = text;
      area.dispatchEvent(new InputEvent("input", { bubbles: true }));
    }, text);
    await this.click("#open-pasted");
  }

  /** The text of the file that a click saves. Firefox sends no event for it. */
  async download(selector) {
    await this.page.click(selector);
    for (let tries = 0; tries < 600; tries++) {
      const finished = readdirSync(downloadsPath).find((name) => !/\.(crdownload|part)$/.test(name));
      const text = finished && readFileSync(join(downloadsPath, finished), "utf8");
      if (text) return text;
      await sleep(100);
    }
    assert.fail("nothing was downloaded");
  }

  async addPod(name) {
    await this.type("#new-pod", name);
    await this.click("#add-pod");
  }

  async decisions() {
    return parseExactly(await this.exported("decisions"));
  }

  /** Saves an export under the page's name for it, and returns the page's command. */
  async takeHome(kind, folder) {
    await this.click("#tab-export");
    await this.click(`#export-${kind}`);
    const name = await this.page.getAttribute("#download", "download");
    writeFileSync(join(folder, name), await this.page.inputValue("#exported"));
    const command = await this.text("#command");
    await this.click("#tab-now");
    return command;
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
