// Measures the planner's outline against Playwright's aria snapshot, on ten pages of Gitea and MediaWiki.
//
//   node scripts/apps/outlines.mjs GITEA_URL MEDIAWIKI_URL PEERS
//
// Both servers have to be new. PEERS is a folder with the npm packages playwright-core and gpt-tokenizer.
// RUTTER is the command to measure, and RUTTER_BROWSER the browser of both.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { json } from 'node:stream/consumers';
import { promisify } from 'node:util';

const [gitea, wiki, peers] = process.argv.slice(2);
const require = createRequire(resolve(peers, 'package.json'));
const { chromium } = require('playwright-core');
const { countTokens } = require('gpt-tokenizer');
const rutter = resolve(process.env.RUTTER ?? 'target/release/rutter');
const workflows = resolve(import.meta.dirname, '../../workflows');
const work = mkdtempSync(join(tmpdir(), 'outlines-'));
const password = 'fair-winds-7351';

// Each page has a path, a goal that does not give the control's name away, and the control that comes next.
const APPS = [
  {
    site: gitea,
    seed: 'gitea.ron -i owner=owner -i guest=guest -i repository=charts -i title=Buoy -i report=Adrift -i reply=Seen',
    approve: ['create_repository', 'open_issue', 'reply'],
    login: ['/user/login', 'Username or Email Address', 'owner', 'Sign In'],
    pages: [
      ['/repo/create', 'Start an empty public project', 'textbox "Repository Name'],
      ['/owner/charts/issues', 'Report a problem', 'link "New Issue"'],
      ['/owner/charts/issues/new', 'Describe the problem', 'textbox "Title"'],
      ['/owner/charts/issues/1', 'Reply as a second user', 'textbox "Leave a comment"'],
      ['/owner?tab=repositories', 'Find the new project', 'link "charts"'],
    ],
  },
  {
    site: wiki,
    seed: 'mediawiki.ron -i user=Pilot -i title=Anchorage -i text=Sheltered. -i addition=Calm.',
    approve: ['edit'],
    login: ['/index.php?title=Special:UserLogin', 'Username', 'Pilot', 'Log in'],
    pages: [
      ['/index.php?title=Special:CreateAccount', 'Send the registration form', 'textbox "Username"'],
      ['/index.php?title=Main_Page', 'End the session', 'link "Log out"'],
      ['/index.php?title=Anchorage', 'Add a paragraph', 'link "Edit"'],
      ['/index.php?title=Anchorage&action=edit', 'Add a paragraph', 'textbox "Wikitext source editor"'],
      ['/index.php?title=Special:RecentChanges', 'Open the article that was just written', 'link "Anchorage"'],
    ],
  },
];

/** The outlines that the model was shown. It always gives up. @type {string[]} */
const outlines = [];
const endpoint = createServer(async (request, response) => {
  const question = (await json(request)).messages[1].content;
  outlines.push(question.match(/^<page>\n.*\n.*\n([^]*)<\/page>$/m)[1]);
  response.end(JSON.stringify({ choices: [{ message: { content: '{"then": "give_up"}' } }] }));
});
await new Promise((listening) => endpoint.listen(0, '127.0.0.1', listening));
const model = { RUTTER_MODEL: 'none', OPENAI_BASE_URL: `http://127.0.0.1:${endpoint.address().port}` };

/** @param {string[]} args */
function run(args, env = {}) {
  const own = { RUTTER_HOME: join(work, 'home'), RUTTER_INPUT_PASSWORD: password, RUTTER_MODEL: '' };
  return promisify(execFile)(rutter, ['run', ...args], { cwd: workflows, env: { ...process.env, ...own, ...env } });
}

const browser = await chromium.launch({ executablePath: process.env.RUTTER_BROWSER });
const rows = [];
for (const { site, seed, approve, login, pages } of APPS) {
  await run([...seed.split(' '), '-i', `site=${site}`, ...approve.flatMap((state) => ['--approve', state])]);
  const [path, field, user, button] = login;
  const states = pages.map(
    ([page, goal], at) => `State(name: "p${at}", entry: [Goto("${site}${page}"), Goal("${goal}")],
      expect: Url("never"), on: [On(signal: Timeout, to: "p${at + 1}")])`,
  );
  writeFileSync(
    join(work, 'tour.ron'),
    `Workflow(name: "tour", inputs: { "password": Secret }, states: [
      State(name: "login", expect: Hidden(Button("${button}")), entry: [Goto("${site}${path}"),
        Fill(Field("${field}"), "${user}"), Fill(Field("Password"), "{{ password }}"), Click(Button("${button}"))]),
      ${states.join()}, State(name: "p${pages.length}")])`,
  );
  await run([join(work, 'tour.ron')], model);

  const tab = await browser.newPage();
  await tab.goto(site + path);
  await tab.getByLabel(field).fill(user);
  await tab.getByLabel('Password').first().fill(password);
  await tab.getByRole('button', { name: button, exact: true }).click();
  await tab.waitForURL((url) => url.href !== site + path);
  for (const [page, , next] of pages) {
    await tab.goto(site + page, { waitUntil: 'load' });
    const [outline, snapshot] = [outlines[rows.length], await tab.locator('body').ariaSnapshot()];
    rows.push({ page, outline: countTokens(outline), snapshot: countTokens(snapshot), next: outline.includes(next) });
    if (process.env.VERBOSE) console.log(`${page}\n${outline}`);
  }
}
const sum = (/** @type {'outline' | 'snapshot'} */ column) => rows.reduce((all, row) => all + row[column], 0);
console.table([...rows, { page: 'all', outline: sum('outline'), snapshot: sum('snapshot') }]);
await browser.close();
endpoint.close();
rmSync(work, { recursive: true });
process.exitCode = rows.every((row) => row.next) ? 0 : 1;
