import { execFile } from 'node:child_process';
import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  writeFileSync,
} from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import test from 'ava';
import { findProgram } from 'kube-troupe/testing';
import { publint } from 'publint';
import { Child } from '../src/testing/processes/child.js';
import { poll } from '../src/testing/eventually.js';
import { Reader } from './docs/follow.js';
import { followDockerfile } from './support/dockerfile.js';

const own = JSON.parse(readFileSync('package.json', 'utf8'));
const subpaths = Object.keys(own.exports).flatMap((path) => (own.exports[path].types ? own.name + path.slice(1) : []));
const scratch = mkdtempSync(join(tmpdir(), 'troupe-package-'));
const tarball = join(scratch, `${own.name}-${own.version}.tgz`);
const untrimmed = join(scratch, 'untrimmed');
const env = {
  // Without this checkout's node_modules/.bin, which would hide a missing dependency.
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(TROUPE_(?!CACHE)|NODE_|npm_config_local)/.test(name)),
  ),
  PATH: process.env.PATH.split(':')
    .filter((folder) => !folder.includes('node_modules/.bin'))
    .join(':'),
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
};

async function run(cwd, command, ...args) {
  const done = promisify(execFile)(command, args, { cwd, env, timeout: 400_000 });
  return (await done.catch((error) => Promise.reject(new Error(error.message + error.stdout)))).stdout;
}

/**
 * Unpacking is most of an install's time, so this starts from links to the packages that the image installed, before
 * it trimmed them. npm still removes those that nothing depends on, and adds those that are missing.
 */
async function linkPackages(folder) {
  await image;
  await run(folder, 'cp', '-al', untrimmed, 'node_modules');
  await rm(join(folder, 'node_modules/.package-lock.json'));
}

async function install(folder, ...args) {
  await linkPackages(folder);
  await run(folder, 'npm', 'install', ...args);
}

let packed;
let image;
let project;
test.before(() => {
  // Its scripts would build again, under the other tests' feet.
  packed = run('.', 'npm', 'pack', '--ignore-scripts', '--pack-destination', scratch);
  image = packed.then(() => {
    cpSync('package-lock.json', join(scratch, 'package-lock.json'));
    return followDockerfile('deploy/Dockerfile', scratch, join(scratch, 'image'), env, async (command, cwd) => {
      if (command.startsWith('npm ci')) await run(cwd, 'cp', '-al', 'node_modules', untrimmed);
    });
  });
  project = image.then(async ({ entrypoint }) => {
    await run(scratch, ...entrypoint, 'init', 'Café Shop');
    await install(join(scratch, 'Café Shop'));
    return join(scratch, 'Café Shop');
  });
});
test.after.always(() => rm(scratch, { recursive: true, force: true }));

/** Imports, the command and the dashboard, in a folder that has the package installed. */
async function checkInstalled(t, folder) {
  const probe = `
    const listeners = () => ['SIGTERM', 'SIGINT', 'unhandledRejection', 'uncaughtException'].map((name) => process.listenerCount(name));
    const before = listeners();
    const modules = await Promise.all(${JSON.stringify(subpaths)}.map((name) => import(name)));
    await new Promise(setImmediate);
    const open = process.getActiveResourcesInfo().filter((name) => !/^(Pipe|FSReq|Close|Immediate)/.test(name));
    console.log(JSON.stringify({ empty: modules.filter((it) => !Object.keys(it).length), open, before, after: listeners() }));`;
  const { before, ...seen } = JSON.parse(await run(folder, process.execPath, '--input-type=module', '-e', probe));
  t.deepEqual(seen, { empty: [], open: [], after: before });

  const troupe = join(folder, 'node_modules/.bin/troupe');
  t.is(await run(folder, troupe, '--version'), `${own.version}\n`);
  const start = (command, args, pattern) => {
    const child = new Child(command, args, { env });
    t.teardown(() => child.kill('SIGKILL'));
    return poll(() => pattern.exec(child.tail.join('\n'))?.[1], { giveUp: () => child.assertRunning(command) });
  };
  const nats = await start(await findProgram('nats-server'), ['-a', '127.0.0.1', '-p', '-1'], /connections on (\S+)/);
  const url = await start(troupe, ['inspect', '--nats', nats, '--port', '0'], /(http:\/\/\S+)/);
  const page = await (await fetch(url)).text();
  const files = [...page.matchAll(/(?:src|href)="([^"]+)"/g)].map(([, path]) => new URL(path, url));
  t.true(files.some(({ pathname }) => pathname.endsWith('.js')));
  for (const file of files) t.is((await fetch(file)).status, 200, file.href);
}

test('an install from a git URL builds itself once, and has types, subpaths, the command and the dashboard', async (t) => {
  const [repository, user] = ['repository', 'user'].map((name) => join(scratch, name));
  for (const path of ['src', 'scripts', 'templates', 'package-lock.json', 'tsconfig.json', '.gitignore']) {
    cpSync(path, join(repository, path), { recursive: true });
  }
  // npm installs every devDependency to build a git dependency. These have no part in the build, and take longest.
  const checkers = /^(ava|ajv|globals|playwright-core|publint|@ava\/.*|@microsoft\/.*|.*eslint.*)$/;
  const builders = Object.entries(own.devDependencies).filter(([name]) => !checkers.test(name));
  writeFileSync(
    join(repository, 'package.json'),
    JSON.stringify({ ...own, devDependencies: Object.fromEntries(builders) }),
  );
  const builds = join(scratch, 'builds');
  const counter = `(await import('node:fs')).appendFileSync(${JSON.stringify(builds)}, 'x');`;
  appendFileSync(join(repository, 'scripts/build.js'), counter);
  const commit = 'git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm test';
  await run(repository, 'sh', '-c', `git init -q && git add . && ${commit}`);
  mkdirSync(user);
  writeFileSync(join(user, 'package.json'), '{}');
  await install(user, `git+file://${repository}`);
  t.is(readFileSync(builds, 'utf8'), 'x');
  for (const { types } of Object.values(own.exports).filter((it) => it.types)) {
    t.true(existsSync(join(user, 'node_modules', own.name, types)), types);
  }
  await checkInstalled(t, user);
});

test('publint finds nothing in the packed package', async (t) => {
  await packed;
  const { messages } = await publint({
    pack: { tarball: new Uint8Array(readFileSync(tarball)).buffer },
    level: 'warning',
  });
  t.deepEqual(messages, []);
});

test('the report of the public API is up to date', async (t) => {
  await t.notThrowsAsync(run('.', process.execPath, 'scripts/generate-api-report.js', '--check'));
});

test("the Dockerfile's steps give a command that runs every controller, with no build tools", async (t) => {
  const { entrypoint, cwd, user } = await image;
  t.regex(await run(cwd, ...entrypoint, 'run', '--help'), /--fluent-bit-log-path[^]*--vault-address/);
  for (const name of ['typescript', 'prettier', '@kubernetes/client-node'])
    t.false(existsSync(join(cwd, 'node_modules', name, 'package.json')), name);
  t.false(existsSync(join(cwd, 'node_modules/zod/index.d.ts')));
  t.regex(user, /^[1-9]\d*:/);
});

test('a packed install has subpaths, the command and the dashboard, and importing it starts nothing', async (t) => {
  await checkInstalled(t, await project);
});

test('a new project compiles against every subpath, and passes its tests', async (t) => {
  const folder = await project;
  const imports = subpaths.map((name, index) => `export * as m${index} from '${name}';\n`);
  writeFileSync(join(folder, 'src/all.ts'), imports.join(''));
  await run(folder, 'node_modules/.bin/troupe', 'types', resolve('test/fixtures/crds.yaml'), '-o', 'src/kinds.ts');
  cpSync('test/fixtures/uses-kinds.txt', join(folder, 'src/uses-kinds.ts'));
  t.regex(await run(folder, 'npm', 'test'), /pass 3\n/);
  t.regex(
    await run(folder, 'npm', 'run', 'manifests'),
    /name: greetings\.cafe-shop\.example\.com\n[^]*name: cafe-shop-operator\n/,
  );
  t.true(existsSync(join(folder, '.gitignore')));
});

test('the tutorial works as it is written, from an empty folder', async (t) => {
  const { cwd } = await image;
  const empty = join(scratch, 'tutorial');
  mkdirSync(empty);
  let built;
  const reader = new Reader(empty, { ...env }, async (command, folder) => {
    if (command === 'npm install') await linkPackages(folder);
    if (!command.startsWith('docker build')) return command.replace('path/to/clone', cwd);
    built = await followDockerfile(join(folder, 'Dockerfile'), folder, join(scratch, 'project-image'), env);
  });
  t.teardown(() => reader.stop());
  t.true((await reader.follow('docs/tutorial.md')) > 10);
  const manifests = await run(built.cwd, ...built.entrypoint, 'manifests', ...built.cmd.slice(1));
  t.regex(manifests, /name: greetings\.hello-operator\.example\.com\n[^]*name: hello-operator-operator\n/);
});

test('troupe init overwrites nothing, and says what is in the way', async (t) => {
  const folder = join(scratch, 'taken');
  mkdirSync(folder);
  writeFileSync(join(folder, 'README.md'), 'mine');
  const init = (...args) => run(folder, process.execPath, resolve('dist/cli/main.js'), 'init', ...args);
  await t.throwsAsync(init('.'), { message: /already has README\.md, so nothing was written/ });
  await t.throwsAsync(init('README.md'), { message: /is a file/ });
  await t.throwsAsync(init('troupe'), { message: /give one with --group/ });
  t.deepEqual([readdirSync(folder), readFileSync(join(folder, 'README.md'), 'utf8')], [['README.md'], 'mine']);
});
