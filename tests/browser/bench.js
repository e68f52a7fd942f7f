// Measures the first load, and the time from a slider's input until the page has laid out its result.

import { Playground, example, launch, serve, write } from "./support.js";

const MOVES = 100;
const WARM_UP = 20;
const MOST_FIRST_LOAD = 1e6;
const MOST_MILLISECONDS = new Map([
  [110, 16],
  [250, 50],
]);
const SLIDERS = ["#set-ram-weight-slider", "#pod-ram-slider", "#node-swap-slider"];

/** The pods of a real capture, again and again, on a node to match. */
function busyNode(count) {
  const capture = example("kubelet-evicts-bystanders");
  const { node, machine, pods } = capture.sample;
  const copies = Math.ceil(count / pods.length);
  capture.sample.pods = Array.from({ length: count }, (_, index) => {
    const pod = structuredClone(pods[index % pods.length]);
    pod.info.uid = pod.info.name = `${String(index).padStart(3, "0")}-${pod.info.name}`;
    pod.info.namespace = "default";
    return pod;
  });
  for (const [figures, names] of [
    [node, ["capacity", "allocatable", "swapCapacity"]],
    [machine, ["total", "swapTotal", "swapFree"]],
    [machine.root, ["memory", "workingSet", "anon", "swap"]],
    [machine.allPods, ["memory", "workingSet", "anon", "swap"]],
  ]) {
    for (const name of names) figures[name] &&= figures[name] * copies;
  }
  return write(`${count}.json`, JSON.stringify(capture));
}

/** Runs in the page. */
async function slide([selector, moves]) {
  const [slider, app] = [selector, "#app"].map((one) => document.querySelector(one));
  const [first, times] = [Math.min(Number(slider.value), slider.max - 4), []];
  for (let move = 1; move <= moves; move++) {
    await new Promise((resolve) => setTimeout(resolve, 30));
    const { promise, resolve } = Promise.withResolvers();
    const observer = new MutationObserver(() => app.ariaBusy === "false" && resolve());
    observer.observe(app, { attributeFilter: ["aria-busy"] });
    const started = performance.now();
    slider.value = first + (move % 5);
    slider.dispatchEvent(new InputEvent("input", { bubbles: true }));
    await promise;
    app.getBoundingClientRect();
    times.push(performance.now() - started);
    observer.disconnect();
  }
  return times;
}

function report(what, figure, isMet) {
  console.log(`${what.padEnd(36)} ${figure.padEnd(48)} ${isMet ? "met" : "MISSED"}`);
}

async function firstLoad(browser, url) {
  const context = await browser.newContext();
  const requests = [];
  context.on("request", (request) => request.url().startsWith("http") && requests.push(request.url()));
  await Playground.open(context, url);
  // The server sends a file as it has stored it, whoever asks.
  const length = async (one) => Number((await fetch(one)).headers.get("content-length"));
  const bytes = (await Promise.all(requests.map(length))).reduce((sum, one) => sum + one);
  report("first load", `${bytes} bytes of gzip in ${requests.length} files`, bytes <= MOST_FIRST_LOAD);
  await context.close();
}

const browser = await launch();
const stops = [() => browser.close()];
try {
  const start = (...words) => serve((stop) => stops.push(stop), ...words);
  await firstLoad(browser, await start());
  for (const [pods, most] of MOST_MILLISECONDS) {
    const playground = await Playground.open(browser, await start(busyNode(pods)));
    for (const slider of SLIDERS) {
      await playground.reveal(slider);
      const times = (await playground.page.evaluate(slide, [slider, WARM_UP + MOVES]))
        .slice(WARM_UP)
        .sort((a, b) => a - b);
      const [median, slow] = [0.5, 0.95].map((share) => times[Math.floor(share * MOVES)]);
      report(
        `${pods} pods, ${slider}`,
        `median ${median.toFixed(1)} ms, 95% within ${slow.toFixed(1)} ms`,
        median <= most,
      );
    }
    await playground.page.close();
  }
} finally {
  for (const stop of stops) await stop();
}
