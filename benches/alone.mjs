// What has no peer: the cost of watching and waiting, long runs, and how each command grows. Prints Markdown.
//
//   node alone.mjs [watching] [waiting] [long] [growth]

import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { measure, median, memoryOf, newFolder, printHead, printRow, RUTTER, show } from './measure.mjs';
import { range, startSite } from './site.mjs';

const site = await startSite();

/** Writes a workflow with these states into a new folder. */
function project(states, fields = '') {
  const cwd = newFolder();
  writeFileSync(join(cwd, 'flow.ron'), `Workflow(name: "bench", ${fields} states: [${states}])`);
  return cwd;
}

const rutter = (cwd, args, options) => measure([RUTTER, ...args.split(' ')], { cwd, every: 2, ...options });
const run = (states, options) => rutter(project(states), 'run flow.ron', { every: 50, ...options });
const goto = (path) => `Goto("${site.url}/${path}")`;

/** So many actions on one page, and a question that pauses the run. */
const actions = (count) => `State(name: "open", entry: [${goto('counter')}]),
  State(name: "work", for_each: ("n", "range(${count / 2})"), entry: [Fill(Field("Note"), "{{ n }}"), Click(Button("Add"))]),
  State(name: "ask", entry: [Ask("answer", "Go on?")])`;

/** So many states, in groups of ten. */
function chart(count) {
  const leaf = (n) => `State(name: "s${n}", entry: [Fill(Field("Name"), "{{ name }}"), Click(Button("Next"))],
    expect: Appears(Heading("Step ${n}")), on: [On(signal: Appears(Text("Wrong")), to: "s1")])`;
  const groups = range(count / 10).map((n) => `State(name: "g${n}", states: [${range(9).map(leaf)}])`);
  return project(groups.join(), 'inputs: { "name": Text },');
}

/** Seconds of processor time of a process, and of all below it. */
function busyTime(pid, withBrowser) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8')
    .split(') ')[1]
    .split(' ')
    .slice(11)
    .map(Number);
  const below = (thread) =>
    readFileSync(`/proc/${pid}/task/${thread}/children`, 'utf8').split(' ').filter(Boolean);
  const children = withBrowser ? readdirSync(`/proc/${pid}/task`).flatMap(below) : [];
  return children.reduce((sum, child) => sum + busyTime(child, true), (user + system) / 100);
}

const PARTS = {
  async watching() {
    const rates = { 'After("5s")': [], 'Appears(Heading("Finished"))': [], 'Appears(Text("Finished"))': [] };
    for (const signal of range(5).flatMap(() => Object.keys(rates))) {
      await run(`State(name: "watch", entry: [${goto('storm')}], expect: ${signal})`);
      rates[signal].push(Number(site.posts.pop()));
    }
    printHead('a page that changes 2,000 nodes in every frame, under', 'frames a second');
    for (const [signal, figures] of Object.entries(rates)) printRow(`\`${signal}\``, show(median(figures)));
  },

  async waiting() {
    const meanwhile = async ({ pid }) => {
      const times = () => [busyTime(pid, false), busyTime(pid, true)];
      const before = await sleep(3000).then(times);
      const after = await sleep(20_000).then(times);
      printHead('a waiting run', '% of a core');
      ['rutter', 'with its browser'].forEach((what, index) =>
        printRow(what, show((after[index] - before[index]) * 5)),
      );
    };
    const signal = 'Any([Appears(Button("Never")), After("24s")])';
    await run(`State(name: "wait", entry: [${goto('list?n=100')}], expect: ${signal})`, { meanwhile });
  },

  async long() {
    const cwd = project(actions(10_000));
    const samples = [];
    const meanwhile = async (child) => {
      for (; child.exitCode === null; await sleep(50)) samples.push(memoryOf(child.pid, 'VmRSS'));
    };
    await rutter(cwd, 'run flow.ron', { code: 3, every: 50, meanwhile });
    const runs = join(cwd, '.rutter/runs');
    const lines = readFileSync(
      join(
        runs,
        readdirSync(runs).find((name) => /^\d/.test(name)),
        'journal.jsonl',
      ),
      'utf8',
    );
    const times = lines
      .split('\n')
      .filter((line) => line.includes('"acted"'))
      .map((line) => JSON.parse(line).at);
    printHead('a run of 10,000 actions', 'ms an action', 'MiB');
    for (const end of [1000, 10_000]) {
      const mib = samples[Math.floor((times[end] / times.at(-1)) * (samples.length - 3))];
      printRow(
        `the thousand up to ${show(end)}`,
        ((times[end] - times[end - 1000]) / 1000).toFixed(2),
        show(mib),
      );
    }
    console.log(`\nResuming it took ${show((await rutter(cwd, 'resume -i answer=yes')).ms)} ms.`);
  },

  async growth() {
    printHead('command', 'size', 'ms', 'MiB', 'ten times the size, ms', 'MiB');
    const grow = async (what, size, unit, measureAt) => {
      const [usual, large] = [await measureAt(size), await measureAt(size * 10)];
      printRow(
        `\`${what}\``,
        `${show(size)} ${unit}`,
        ...[usual, large].flatMap(({ ms, mib }) => [show(ms), show(mib)]),
      );
    };
    for (const command of ['check', 'viz'])
      await grow(command, 1000, 'states', (size) => rutter(chart(size), `${command} flow.ron`));
    const runs = {};
    for (const size of [1000, 10_000]) runs[size] = (await run(actions(size), { code: 3 })).cwd;
    for (const command of ['replay', 'report'])
      await grow(command, 1000, 'actions', (size) => rutter(runs[size], command));
    await grow('ReadAll', 1000, 'rows', (size) => {
      const read =
        'ReadAll("rows", Role("row"), { "link": (Role("link"), Href), "name": (Nth(Role("cell"), 1), Content) })';
      return run(
        `State(name: "read", entry: [${goto(`list?n=${size}`)}, ${read}, Assert(Expr("rows | length == ${size}"))])`,
      );
    });
    await grow('inspect', 1000, 'rows', async (size) => {
      const result = await rutter(newFolder(), `inspect ${site.url}/list?n=${size}`);
      assert.match(result.stdout, /Open 1/);
      return result;
    });
  },
};

for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS)) await PARTS[name]();
site.stop();
