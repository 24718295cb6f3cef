// The pages that the benchmarks work on. The server keeps what they send, so that every run can be judged.

import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

export const FIELDS = ['Name', 'Street', 'Town', 'Postcode', 'Phone'];

export const range = (count) => Array.from({ length: count }, (_, index) => index + 1);
const repeat = (count, item) => range(count).map(item).join('');

const form = (step) => `<h1>Step ${step}</h1><form method=post action="/form?n=${step}">
  ${FIELDS.map((field) => `<p><label>${field} <input name=${field}></label>`).join('')}
  <button>Next</button></form>`;

const table = () => `<h1>Stock</h1><p role=status></p><table>
  ${repeat(1000, (n) => `<tr><td>Item ${n}<td>0<td><button>Edit</button>`)}</table>
  <script>
    document.querySelector('table').onclick = async ({ target }) => {
      if (target.tagName !== 'BUTTON') return;
      const [name, amount] = target.closest('tr').cells;
      if (target.textContent === 'Edit') {
        amount.innerHTML = '<input aria-label=Amount>';
        target.textContent = 'Save';
        return;
      }
      const { value } = amount.firstChild;
      await fetch('/save', { method: 'POST', body: name.textContent + '=' + value });
      amount.textContent = value;
      target.textContent = 'Edit';
      document.querySelector('[role=status]').textContent = 'Saved ' + name.textContent;
    };
  </script>`;

// The delays are spread evenly from 200 to 1,000 ms, so that no polling interval is favoured.
const reaction = () => `<h1>Wait</h1><script>
    const times = [];
    const next = () => setTimeout(() => {
      const button = document.body.appendChild(document.createElement('button'));
      button.textContent = 'Go ' + (times.length + 1);
      const shown = performance.now();
      button.onclick = () => {
        times.push(performance.now() - shown);
        button.remove();
        if (times.length < 10) next();
        else report(times.sort((a, b) => a - b)[5]);
      };
    }, 200 + ((times.length * 3) % 10) * 89);
    next();
  </script>`;

// 4,000 cards of five elements each. The time between the two clicks is that of the searches.
const catalogue = () => `<button onclick="window.began = performance.now()">Start</button>
  <button onclick="report((performance.now() - began) / 100)">Stop</button>
  ${repeat(4000, (n) => `<div><h3>Part ${n}</h3><p>In stock</p><a href=#${n}>About ${n}</a> <button value=${n}>Order ${n}</button></div>`)}`;

// It changes 2,000 nodes in every frame, and reports the frames of three seconds.
const storm = () => `<h1>Prices</h1><div id=all>${repeat(2000, () => '<span>0</span> ')}</div><script>
    const nodes = [...all.children].map((span) => span.firstChild);
    let frames = 0, began = 0;
    requestAnimationFrame(function draw(now) {
      for (const node of nodes) node.data = Math.floor(Math.random() * 900 + 100);
      if (now > 1000) began ||= now;
      if (began && now - began > 3000) return report((frames * 1000) / (now - began));
      if (began) frames++;
      requestAnimationFrame(draw);
    });
  </script>`;

const counter =
  () => `<label>Note <input></label> <button onclick="out.value++">Add</button> <output id=out>0</output>
  <button onclick="report(+out.value)">Stop</button>`;

const list = (rows) =>
  `<table>${repeat(rows, (n) => `<tr><td>Row ${n}<td><a href=/${n}>Open ${n}</a>`)}</table>`;

const PAGES = { form, table, reaction, catalogue, storm, counter, list };

const HEAD = `<!doctype html><meta charset=utf-8><title>Bench</title><link rel=icon href="data:,"><script>
  const report = (figure) => fetch('/report', { method: 'POST', body: figure })
    .then(() => document.body.insertAdjacentHTML('afterbegin', '<h2>Finished</h2>'));
  </script>`;

/** Starts a server. `posts` has the body of each POST. */
export async function startSite() {
  const posts = [];
  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://site');
    const n = Number(searchParams.get('n'));
    if (request.method === 'GET') {
      const page = PAGES[pathname.slice(1)];
      return response.writeHead(page ? 200 : 404, { 'content-type': 'text/html' }).end(HEAD + page?.(n));
    }
    posts.push(await text(request));
    if (pathname === '/save') await sleep(10);
    if (pathname === '/form') response.writeHead(303, { location: `/form?n=${n + 1}` });
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, posts, stop: () => server.close() };
}
