// rutter beside Playwright: whole processes, taking turns, on the same browser and pages. Prints Markdown.
//
//   node peer.mjs [JOB]...
//
// ROUNDS is how often each side runs (3). BROWSERS are the programs to run on, separated by colons.

import assert from 'node:assert/strict';
import { basename } from 'node:path';
import { APP_JOBS } from './apps.mjs';
import { here, measure, median, printHead, printRow, RUTTER, show } from './measure.mjs';
import { FIELDS, range, startSite } from './site.mjs';

const ROUNDS = Number(process.env.ROUNDS ?? 3);
const BROWSERS = (
  process.env.BROWSERS ?? '/usr/lib/chromium/chromium:/usr/lib/chromium/chromium-headless-shell'
).split(':');

/**
 * A job on the benchmark's own site. `judge` checks what was posted, and may give a figure that the page has
 * measured, to stand in place of the process's time.
 */
const onSite = (name, judge) => async () => {
  const { url, posts, stop } = await startSite();
  const turn = () => ({
    rutter: ['run', here(`workflows/${name}.ron`), '-i', `site=${url}`],
    playwright: [name, url],
    judge: () => judge(posts.splice(0)),
  });
  return { turn, stop };
};

const JOBS = {
  forms: onSite('forms', (posts) =>
    assert.deepEqual(
      posts,
      range(20).map((n) => FIELDS.map((field) => `${field}=${field}+${n}`).join('&')),
    ),
  ),
  table: onSite('table', (posts) =>
    assert.deepEqual(
      posts,
      range(40).map((n) => `Item ${n * 25}=${n * 50}`),
    ),
  ),
  reaction: onSite('reaction', Number),
  catalogue: onSite('catalogue', Number),
  ...APP_JOBS,
};

async function compare(name, browser) {
  const { turn, stop, rounds = ROUNDS } = await JOBS[name]();
  const commands = { rutter: [RUTTER], playwright: [process.execPath, here('playwright.mjs')] };
  const runs = { rutter: [], playwright: [] };
  try {
    // The first round only warms the caches, unless it is the only one.
    for (let round = rounds > 1 ? 0 : 1; round <= rounds; round++) {
      for (const side of round % 2 ? ['rutter', 'playwright'] : ['playwright', 'rutter']) {
        const plan = await turn();
        const run = await measure([...commands[side], ...plan[side]], {
          env: { RUTTER_BROWSER: browser, ...plan.env },
        });
        run.ms = (await plan.judge()) ?? run.ms;
        if (round) runs[side].push(run);
      }
    }
  } finally {
    await stop();
  }
  const figures = (key) => {
    const [ours, theirs] = Object.values(runs).map((side) => median(side.map((run) => run[key])));
    return [show(ours), show(theirs), `${show(theirs / ours)}x`];
  };
  printRow(name, ...figures('ms'), ...figures('mib'));
}

for (const browser of BROWSERS) {
  printHead(basename(browser), 'rutter, ms', 'Playwright', 'ratio', 'rutter, MiB', 'Playwright', 'ratio');
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(JOBS))
    await compare(name, browser);
}
