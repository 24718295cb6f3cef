// Each job as Playwright's guide would write it: locators by role and label, and its own auto-waiting.
//
//   node playwright.mjs JOB SITE [ARGUMENT]...

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { chromium } from 'playwright-core';

const [job, site, ...rest] = process.argv.slice(2);
const password = process.env.RUTTER_INPUT_PASSWORD;
const browser = await chromium.launch({ executablePath: process.env.RUTTER_BROWSER });
const context = await browser.newContext({ baseURL: site });
const page = await context.newPage();

const role = (kind, name, scope = page) => scope.getByRole(kind, { name, exact: typeof name === 'string' });
const click = (name, scope) => role('button', name, scope).click();
const heading = (name, scope) => role('heading', name, scope).waitFor();
async function fill(values, scope = page) {
  for (const [label, value] of Object.entries(values))
    await role('textbox', new RegExp(`^${label}\\W*$`), scope).fill(value);
}

const JOBS = {
  async forms() {
    await page.goto('/form?n=1');
    for (let n = 1; n <= 20; n++) {
      for (const field of ['Name', 'Street', 'Town', 'Postcode', 'Phone'])
        await page.getByLabel(field).fill(`${field} ${n}`);
      await click('Next');
      await heading(`Step ${n + 1}`);
    }
  },

  async table() {
    await page.goto('/table');
    for (let n = 25; n <= 1000; n += 25) {
      await click(
        'Edit',
        page.getByRole('row').filter({ has: page.getByText(`Item ${n}`, { exact: true }) }),
      );
      await page.getByLabel('Amount').fill(`${n * 2}`);
      await click('Save');
      await page
        .getByRole('status')
        .filter({ hasText: `Saved Item ${n}` })
        .waitFor();
    }
  },

  async reaction() {
    await page.goto('/reaction');
    for (let n = 1; n <= 10; n++) await click(`Go ${n}`);
    await heading('Finished');
  },

  async catalogue() {
    await page.goto('/catalogue');
    await click('Start');
    for (let n = 40; n <= 4000; n += 40)
      assert.equal(await role('button', `Order ${n}`).getAttribute('value'), `${n}`);
    await click('Stop');
    await heading('Finished');
  },

  async gitea(owner, guest, title, report, reply) {
    const register = async (user) => {
      await page.goto('/user/sign_up');
      await fill({
        Username: user,
        'Email Address': `${user}@example.com`,
        Password: password,
        'Confirm Password': password,
      });
      await click('Register Account');
      await page.getByText('Account was successfully created').waitFor();
    };
    const menu = role('menu', /Profile and Settings/);
    const signOut = async () => {
      await menu.click();
      await role('menuitem', 'Sign Out').click();
      await role('link', 'Sign In').waitFor();
    };
    await register(owner);
    await signOut();
    await page.goto('/user/login');
    await fill({ 'Username or Email Address': owner, Password: password });
    await click('Sign In');
    await menu.waitFor();
    await page.goto('/repo/create');
    await fill({ 'Repository Name': 'charts' });
    await click('Create Repository');
    await heading('Quick Guide');
    await page.goto(`/${owner}/charts/issues`);
    await role('link', 'New Issue').click();
    await fill({ Title: title, 'Leave a comment': report });
    await click('Create Issue');
    await heading(new RegExp(`^${title} #`));
    await page.goto(`/${owner}/charts/issues`);
    const issue = await role('link', title).getAttribute('href');
    await signOut();
    await register(guest);
    await page.goto(issue);
    await fill({ 'Leave a comment': reply });
    await click('Comment');
    await page.getByRole('article').filter({ hasText: reply }).waitFor();
  },

  async mediawiki(user, title, text, addition) {
    await page.addLocatorHandler(page.getByText('Do you want to log out'), () => click('Submit'));
    await page.goto('/index.php?title=Special:CreateAccount');
    await fill({ Username: user, Password: password, 'Confirm password': password });
    await click('Create your account');
    await heading(new RegExp(`^Welcome, ${user}`));
    await role('link', 'Log out').click();
    await page.getByText('You are now logged out').waitFor();
    await page.goto('/index.php?title=Special:UserLogin');
    await fill({ Username: user, Password: password });
    await click('Log in');
    await role('link', 'Log out').waitFor();
    await page.goto(`/index.php?title=${title}&action=edit`);
    await heading(`Creating ${title}`);
    await fill({ 'Wikitext source editor': text, Summary: 'Start the page' });
    await click('Save page');
    await heading(title);
    await page.getByText(text).waitFor();
    await page.goto(page.url());
    await role('link', 'Edit', role('navigation', 'Views')).click();
    const source = await role('textbox', 'Wikitext source editor').inputValue();
    await fill({ 'Wikitext source editor': `${source}\n${addition}`, Summary: 'Add a paragraph' });
    await click('Save changes');
    await heading(title);
    await page.getByText(addition).waitFor();
  },

  /** One login, shared by as many pages as there are jobs. */
  async batch(file, user, jobs) {
    const rows = readFileSync(file, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    await page.goto('/login');
    await fill({ Username: user, Password: password });
    await click('Sign in');
    await role('button', 'Sign out').waitFor();
    const work = async (_, index) => {
      const tab = index ? await context.newPage() : page;
      for (let row; (row = rows.shift());) {
        await tab.goto('/expenses/new');
        await tab.getByLabel('Reference').fill(row.reference);
        await tab.getByLabel('Description').fill(row.description);
        await tab.getByLabel('Category').selectOption(row.category);
        await tab.getByLabel('Amount').fill(row.amount);
        await click('Submit expense', tab);
        await heading('Expense filed', tab);
      }
    };
    await Promise.all(Array.from({ length: Number(jobs) }, work));
  },
};

await JOBS[job](...rest);
await browser.close();
