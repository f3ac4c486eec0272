import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import test from 'ava';
import { inCluster } from '../../src/actors/run/clusters/errors.js';
import { Blocked, ClusterWait, verdictOf } from '../../src/actors/verdict.js';
import { TerminalError, TroupeError } from '../../src/api/errors.js';
import { adviceFor, reasonSubjects } from '../../src/reasons/catalogue.js';
import { type Given, givenReasons } from '../support/given-reasons.js';

/** The test kit imitates an API server, and the others' reasons are those of members, denials and shards. */
const NOT_OF_OBJECTS = /^src\/(testing\/|leader\/|admission\/review\.ts|runtime\/workload\.ts)/;
const files = readdirSync('src', { recursive: true })
  .map((path) => `src/${path}`)
  .filter((file) => file.endsWith('.ts') && !NOT_OF_OBJECTS.test(file));
const source = Object.fromEntries(files.map((file) => [file, readFileSync(file, 'utf8')]));
const given = givenReasons(source);

function giversOf(file: string): string[] {
  const folder = /^src\/controllers\/([^/]+)/.exec(file)?.[1] ?? 'troupe';
  return folder === 'keda' ? ['scaled-object', 'scaled-job'] : [folder];
}

function mismatchesOf(found: Given[]) {
  const namesIn = (subjects: typeof reasonSubjects): string[] =>
    subjects.flatMap(({ controllers = ['troupe'], reasons }) =>
      controllers.flatMap((giver) => Object.keys(reasons).map((reason) => `${giver}: ${reason}`)),
    );
  const names = new Set(found.flatMap(({ file, reason }) => giversOf(file).map((giver) => `${giver}: ${reason}`)));
  const listed = namesIn(reasonSubjects);
  return {
    withoutEntry: [...names].filter((it) => !listed.includes(it)),
    neverGiven: namesIn(reasonSubjects.filter(({ isPassedOn }) => !isPassedOn)).filter((it) => !names.has(it)),
    listedTwice: listed.filter((it, index) => listed.indexOf(it) !== index),
    // Troupe would take these for a controller's own, and give no advice.
    notTroupeErrors: found
      .filter(({ file, error }) => error === 'TerminalError' && giversOf(file)[0] === 'troupe')
      .map(({ file, reason }) => `${file}: ${reason}`),
  };
}

const NONE = { withoutEntry: [], neverGiven: [], listedTwice: [], notTroupeErrors: [] };

test('every reason in the source has one entry, and every entry is given', (t) => {
  t.deepEqual(mismatchesOf(given), NONE);
});

test('the scan finds a new reason in each way of giving one, and an entry that has lost its source', (t) => {
  const found = givenReasons({
    ...source,
    'src/actors/report/terminating.ts': '',
    'src/actors/new.ts': `
      const TABLE = { a: 'InTable' } as const;
      const NAMED = 'InConstant';
      const refuse = (message: string, reason: string) => new TroupeError(message, { reason });
      waits({ reason: early ? 'First' : (late ?? 'Second') }, { reason: TABLE[key]! }, { reason: NAMED });
      waits({ reason: \`\${kind}Lost\` });
      refuse('Message', 'ByHelper');
      output.notice('Warning', 'InEvent', 'Note');
      new ChartFault('OfChart', message);
      new TerminalError(message, { reason: 'Clash' });`,
    'src/controllers/secret-sync/new.ts': `ctx.wait('Missing', message); ctx.event('Warning', 'RuleRefused', message);`,
  });
  const ofTroupe = ['First', 'Second', 'InTable', 'InConstant', '`${kind}Lost`', 'ByHelper', 'InEvent', 'OfChart'];
  t.deepEqual(mismatchesOf(found), {
    ...NONE,
    withoutEntry: [...ofTroupe.map((it) => `troupe: ${it}`), 'secret-sync: Missing', 'secret-sync: RuleRefused'],
    neverGiven: ['troupe: Terminating'],
    notTroupeErrors: ['src/actors/new.ts: Clash'],
  });
});

test('each text has one to three whole sentences, and no markup but code', (t) => {
  for (const [reason, { meaning, remedy }] of reasonSubjects.flatMap(({ reasons }) => Object.entries(reasons))) {
    for (const text of [meaning, remedy])
      t.regex(text.replace(/`[^`]+`/g, 'Code'), /^([A-Z][^.`*_[\n]*\.( |$)){1,3}$/, reason);
  }
});

test('advice is for the one who gave the reason', (t) => {
  const meaningOf = (controller: string, reason: string, isCustom: boolean, state: 'waiting' | 'backoff' = 'waiting') =>
    adviceFor({ controller, state, reason, isCustom })?.meaning;
  t.regex(meaningOf('secret-sync', 'Paused', false)!, /annotation/);
  t.regex(meaningOf('secret-sync', 'Paused', true)!, /spec\.paused/);
  t.regex(meaningOf('scaled-job', 'Missing', true)!, /trigger/);
  t.regex(meaningOf('mine', 'Missing', false)!, /adopted/);
  t.is(meaningOf('mine', 'Missing', true), undefined);
  t.is(meaningOf('mine', 'SourceMissing', true), undefined);
  t.is(meaningOf('mine', 'Missing', false, 'backoff'), undefined, "a webhook's denial");
});

test('a thrown reason keeps its author through a member cluster', (t) => {
  const isCustom = (error: Error) => verdictOf(inCluster('paris', error)).isCustom;
  const errors = [TroupeError, Blocked, TerminalError, ClusterWait].map((It) => new It('no', { reason: 'Clash' }));
  t.deepEqual([...errors, new TerminalError('no')].map(isCustom), [false, false, true, true, false]);
});

test('the page of reasons is not stale, and the check would say so', (t) => {
  const check = (...args: string[]) =>
    spawnSync(process.execPath, ['scripts/generate-reasons.js', '--check', ...args], { encoding: 'utf8' });
  t.like(check(), { status: 0, stderr: '' });
  const page = '.cache/stale-reasons.md';
  writeFileSync(page, readFileSync('docs/reference/reasons.md', 'utf8').replace('### Clash', '### Crash'));
  t.like(check('--page', page), { status: 1, stderr: `${page} is stale; run "npm run generate"\n` });
});
