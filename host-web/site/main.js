// Starts the page, which is the crate in host-web/page.

/** @type {{default: () => Promise<unknown>}} */
const page = await import(new URL("page.js", import.meta.url).href);
await page.default();

export {};
