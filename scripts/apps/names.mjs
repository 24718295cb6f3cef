// Compares the roles and names that the page scripts compute with Chromium's own accessibility tree.
//
//   node scripts/apps/names.mjs SITE SIGN_IN_PATH USER PATH...
//
// It signs in with the password in RUTTER_INPUT_PASSWORD, lists each difference, and fails if over 1% differ.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';

/** The roles of what workflows aim at. */
const ROLES = new Set(
  `button link heading textbox searchbox combobox listbox checkbox radio switch slider spinbutton tab menu menuitem
   image navigation main dialog article listitem table row cell columnheader rowheader`.split(/\s+/),
);
/** Chromium's own words for ARIA roles. */
const SYNONYMS = {
  img: 'image',
  DisclosureTriangle: 'button',
  Date: 'textbox',
  InputTime: 'textbox',
  LayoutTable: 'table',
  LayoutTableRow: 'row',
  LayoutTableCell: 'cell',
};

const [site, signIn, user, ...paths] = process.argv.slice(2);
const scripts = createServer((request, response) => {
  response.writeHead(200, { 'content-type': 'text/javascript', 'access-control-allow-origin': '*' });
  response.end(
    readFileSync(new URL(`../../src/browser/page/${basename(request.url ?? '')}`, import.meta.url)),
  );
});
await once(scripts.listen(0, '127.0.0.1'), 'listening');
const modules = `http://127.0.0.1:${scripts.address().port}`;

const profile = mkdtempSync(join(tmpdir(), 'names-'));
const flags = [
  '--headless',
  '--remote-debugging-pipe',
  '--disable-background-networking',
  '--disable-component-update',
];
flags.push('--no-first-run', '--disable-sync', '--window-size=1280,800', `--user-data-dir=${profile}`);
if (process.getuid?.() === 0) flags.push('--no-sandbox');
const browser = spawn(process.env.RUTTER_BROWSER ?? 'chromium', flags, {
  stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'],
});

let [sent, unread, sessionId] = [0, '', undefined];
browser
  .setMaxListeners(0)
  .stdio[4].setEncoding('utf8')
  .on('data', (text) => {
    const messages = (unread + text).split('\0');
    unread = messages.pop();
    for (const message of messages.map((json) => JSON.parse(json)))
      browser.emit(message.method ?? `reply ${message.id}`, message);
  });

/** @type {(method: string, params?: object) => Promise<any>} */
async function send(method, params = {}) {
  browser.stdio[3].write(`${JSON.stringify({ id: ++sent, method, params, sessionId })}\0`);
  const [{ result, error }] = await once(browser, `reply ${sent}`);
  if (error || result.exceptionDetails) throw new Error(`${method}: ${JSON.stringify(error ?? result)}`);
  return result;
}

/** Runs a script that leaves the page, and waits for the next. @param {string} expression */
async function leaveBy(expression) {
  const loaded = once(browser, 'Page.loadEventFired');
  await send('Runtime.evaluate', { expression });
  await loaded;
}

/** ARIA names a row by its content, which Chromium skips. @type {(role: string, name?: string) => string} */
function say(role, name = '') {
  return `${SYNONYMS[role] ?? role} "${role === 'row' ? '' : name.replace(/\s+/g, ' ').trim()}"`;
}

/** The nodes of the open page that either side gives one of the roles, with what each side says. */
async function compare() {
  const expression = `Promise.all(['name', 'role', 'tree'].map((name) => import('${modules}/' + name + '.js')))
    .then((all) => { globalThis.ours = Object.assign({}, ...all); ours.discoverRoots() })`;
  await send('Runtime.evaluate', { expression, awaitPromise: true });
  // The page must not change between the two readings.
  await send('Emulation.setScriptExecutionDisabled', { value: true });
  const { nodes } = await send('Accessibility.getFullAXTree');
  const pairs = nodes
    .filter(
      (node) => !node.ignored && node.backendDOMNodeId && !/Text|Marker|LineBreak|Root/.test(node.role.value),
    )
    .map(async ({ backendDOMNodeId: backendNodeId, role, name }) => {
      const { object } = await send('DOM.resolveNode', { backendNodeId });
      const { result } = await send('Runtime.callFunctionOn', {
        objectId: object.objectId,
        returnByValue: true,
        functionDeclaration: `function () {
          return this.getRootNode?.() === document && this.outerHTML ? [ours.roleOf(this), ours.nameOf(this), this.outerHTML] : [] }`,
      });
      const [ourRole, ourName, html] = result.value;
      const counts = html && (ROLES.has(role.value) || ROLES.has(ourRole));
      return counts ? [{ theirs: say(role.value, name?.value), ours: say(ourRole, ourName), html }] : [];
    });
  const compared = (await Promise.all(pairs)).flat();
  await send('Emulation.setScriptExecutionDisabled', { value: false });
  return compared;
}

try {
  const { targetId } = await send('Target.createTarget', { url: 'about:blank' });
  ({ sessionId } = await send('Target.attachToTarget', { targetId, flatten: true }));
  await send('Page.enable');
  await send('Page.setBypassCSP', { enabled: true });
  const compared = [];
  for (const path of [signIn, ...paths]) {
    await leaveBy(`location = ${JSON.stringify(site + path)}`);
    compared.push(...(await compare()));
    if (path !== signIn) continue;
    await leaveBy(`{ const secret = document.querySelector('[type=password]');
      secret.value = ${JSON.stringify(process.env.RUTTER_INPUT_PASSWORD)};
      secret.form.querySelector('input:not([type=hidden])').value = ${JSON.stringify(user)};
      secret.form.submit() }`);
  }
  const different = compared.filter(({ ours, theirs }) => ours !== theirs);
  const lines = different.map(
    ({ ours, theirs, html }) =>
      `ours: ${ours}; Chromium's: ${theirs}; ${html.replace(/\s+/g, ' ').slice(0, 160)}`,
  );
  for (const line of new Set(lines)) console.log(line);
  console.log(
    `${compared.length - different.length} of ${compared.length} roles and names agree, on ${paths.length + 1} pages`,
  );
  process.exitCode = different.length * 100 > compared.length ? 1 : 0;
} finally {
  scripts.close().closeAllConnections();
  browser.stdio[3].end();
  await once(browser, 'exit');
  rmSync(profile, { recursive: true, force: true, maxRetries: 5 });
}
