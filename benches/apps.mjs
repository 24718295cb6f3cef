// The jobs that need a server of their own: the real apps, and a batch on the demo site.

import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { here, newFolder, RUTTER } from './measure.mjs';
import { range } from './site.mjs';

const env = { RUTTER_INPUT_PASSWORD: 'slack water 42' };

const inputs = (values) => Object.entries(values).flatMap(([name, value]) => ['-i', `${name}=${value}`]);

/** Starts a server with the command that `commandFor` makes for a free port. */
async function serve(commandFor) {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  const [command, ...args] = commandFor(`${port}`);
  const server = spawn(command, args, { stdio: 'ignore' });
  const [site, ended] = [`http://127.0.0.1:${port}`, once(server, 'exit')];
  for (
    let tries = 0;
    !(await fetch(site).then(
      ({ ok }) => ok,
      () => false,
    ));
    tries++
  ) {
    assert(tries < 600 && server.exitCode === null, `${command} did not start`);
    await sleep(200);
  }
  return { site, stop: () => server.kill() && ended };
}

/** `turnOf` gets the site and the turn's number, and gives the inputs, the states to approve and a judge. */
const onApp = (name, turnOf) => async () => {
  const script = here(`../scripts/apps/${name}.sh`);
  execFileSync(script, ['install'], { stdio: ['ignore', 2, 2] });
  const { site, stop } = await serve((port) => [script, 'serve', port, join(newFolder(), name)]);
  let turns = 0;
  const turn = () => {
    const { values, approve, judge } = turnOf(site, ++turns);
    const approvals = approve.flatMap((state) => ['--approve', state]);
    const rutter = ['run', here(`../workflows/${name}.ron`), ...inputs({ site, ...values }), ...approvals];
    return { rutter, playwright: [name, site, ...Object.values(values)], env, judge };
  };
  return { turn, stop };
};

export const APP_JOBS = {
  gitea: onApp('gitea', (site, n) => ({
    values: {
      owner: `owner${n}`,
      guest: `guest${n}`,
      title: 'Buoy adrift',
      report: 'It lies east.',
      reply: 'Confirmed',
    },
    approve: ['create_repository', 'open_issue', 'reply'],
    async judge() {
      const comments = await (await fetch(`${site}/api/v1/repos/owner${n}/charts/issues/comments`)).json();
      assert.deepEqual(
        comments.map(({ user, body }) => [user.login, body]),
        [[`guest${n}`, 'Confirmed']],
      );
    },
  })),

  mediawiki: onApp('mediawiki', (site, n) => ({
    values: {
      user: `Pilot${n}`,
      title: `Anchorage ${n}`,
      text: 'It is sheltered.',
      addition: 'The holding is good.',
    },
    approve: ['edit'],
    async judge() {
      const source = await (await fetch(`${site}/index.php?title=Anchorage_${n}&action=raw`)).text();
      assert.equal(source, 'It is sheltered.\n\nThe holding is good.');
    },
  })),

  /** A thousand rows, on a new demo site for each turn. It lists what it has stored when it is stopped. */
  async batch() {
    const [cwd, user, jobs] = [newFolder(), 'pilot', '4'];
    const file = join(cwd, 'rows.jsonl');
    const rows = range(Number(process.env.ROWS ?? 1000)).map((n) => ({
      reference: `R-${n}`,
      description: 'Ferry',
      category: 'Travel',
      amount: `${n}.50`,
    }));
    writeFileSync(file, rows.map((row) => JSON.stringify(row)).join('\n'));
    async function turn() {
      const server = spawn(RUTTER, ['demo', '--serve'], { stdio: ['ignore', 'pipe', 'ignore'] });
      let said = '';
      server.stdout.on('data', (text) => (said += text));
      while (!said.endsWith('\n\n')) await once(server.stdout, 'data');
      const [site, password] = ['SITE', 'PASSWORD'].map((name) => said.match(`${name}=(.*)`)[1]);
      return {
        rutter: [
          'batch',
          here('../workflows/expense.ron'),
          file,
          ...inputs({ site, user }),
          '--jobs',
          jobs,
          '--approve',
          'file',
        ],
        playwright: ['batch', site, file, user, jobs],
        env: { RUTTER_INPUT_PASSWORD: password },
        async judge() {
          await (server.kill() && once(server, 'close'));
          assert.deepEqual(said.match(/R-\d+/g).sort(), rows.map((row) => row.reference).sort());
        },
      };
    }
    return { turn, stop() {}, rounds: 1 };
  },
};
