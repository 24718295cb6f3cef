// Running a whole process, and taking its time and memory.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';

export const here = (path) => fileURLToPath(new URL(path, import.meta.url));

export const RUTTER = resolve(process.env.RUTTER ?? here('../target/release/rutter'));

const scratch = mkdtempSync(join(tmpdir(), 'rutter-bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true }));

export const newFolder = () => mkdtempSync(join(scratch, 'run-'));

/** A figure of the process alone, without its browser: `VmHWM` or `VmRSS`, in MiB. */
export function memoryOf(pid, figure) {
  try {
    return Number(readFileSync(`/proc/${pid}/status`, 'utf8').match(`${figure}:\\s*(\\d+)`)[1]) / 1024;
  } catch {
    return 0;
  }
}

/** Runs a command to its end, which must be `code`. `meanwhile` gets the process once it has started. */
export async function measure(
  [command, ...args],
  { cwd = newFolder(), env, code = 0, meanwhile, every = 50 } = {},
) {
  const began = performance.now();
  const child = spawn(command, args, {
    cwd,
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  let mib = 0;
  const sampler = setInterval(() => (mib = Math.max(mib, memoryOf(child.pid, 'VmHWM'))), every);
  const ended = once(child, 'exit').then(([exit]) => ({ exit, ms: performance.now() - began }));
  const [{ exit, ms }, stdout, stderr] = await Promise.all([
    ended,
    text(child.stdout),
    text(child.stderr),
    meanwhile?.(child),
  ]);
  clearInterval(sampler);
  assert.equal(exit, code, `${command} ${args.join(' ')}\n${stdout}${stderr.slice(-3000)}`);
  return { ms, mib, stdout, cwd };
}

export function median(figures) {
  const sorted = figures.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export const show = (figure) => figure.toLocaleString('en', { maximumFractionDigits: figure < 100 ? 1 : 0 });

export const printRow = (...cells) => console.log(`| ${cells.join(' | ')} |`);

export function printHead(...cells) {
  console.log();
  printRow(...cells);
  console.log(`|${'---|'.repeat(cells.length)}`);
}
