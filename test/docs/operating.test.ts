/**
 * The pages about running an operator, followed one after another on one cluster. No Pod runs there, so the test starts
 * the replicas. Each page has what its reader would have by then.
 */
import { once } from 'node:events';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import test from 'ava';
import { eventually, findProgram, startCluster } from 'kube-troupe/testing';
import { blocksIn, pages } from './blocks.js';
import { guidesWithController, Reader } from './follow.js';

const folder = mkdtempSync(join(tmpdir(), 'troupe-operating-'));
const [ADDRESS, PASSWORD_ADDRESS] = ['nats://127.0.0.1:4222', 'nats://troupe:PASSWORD@nats.example.com:4222'];
const followed = [];
let cluster, member, env, replicas;

/** Samples have names of replicas, times and counts of their own. */
const masked = (text) =>
  text.replace(/troupe-[\w-]+-[0-9a-f]{6}\b/g, 'REPLICA').replace(/\b\d[\d.:]*(ms|[smhd])?( ?\d+[smh])?\b/g, 'N');

const save = (path, text) => writeFileSync(join(folder, path), text);
const firstBlock = (page, language) => blocksIn(page).find((block) => block.language === language).code;
const object = (kind, path, more) => {
  const [name, namespace] = path.split('/').reverse();
  return { apiVersion: 'v1', kind, ...more, metadata: { name, namespace, ...more?.metadata } };
};
const source = (token) => object('Secret', 'platform/registry', { stringData: { token } });
const type = (command) => new Reader(folder, env).type([command]);
const helm = (args) => type(`helm ${args} -n troupe-system`);
const start = (controllers, count = 1, more = {}) =>
  Promise.all(Array.from({ length: count }, () => cluster.startReplica({ controllers, ...more })));
const stop = (some) => Promise.all(some.map((replica) => replica.stop()));

/** For a command that goes on until Ctrl-C. Each step is a text to wait for, and what to do when it has come. */
const untilItPrints = (command, ...steps: string[][]) =>
  [
    `: >output; env ${command} >output 2>&1 & pid=$!`,
    ...steps.map(
      ([text, then = ':']) =>
        `until grep -Pzq '${text}' output; do kill -0 $pid || { cat output; exit 1; }; sleep 0.1; done; ${then} >&2`,
    ),
    'kill $pid; wait $pid; cat output',
  ].join('\n');

/** Each of `changes` is the start of a command, and what prepares for it or stands in for it. */
function follows(page, prepare = async (): Promise<unknown> => 0, changes = {}) {
  followed.push(`docs/${page}`);
  test.serial(`${page} works as it is written`, async (t) => {
    await prepare();
    const adapt = async (written) => {
      const command = written.replace(ADDRESS, cluster.natsUrl).replace(PASSWORD_ADDRESS, cluster.natsUrl);
      const change = Object.keys(changes).find((start) => written.startsWith(start));
      const changed = change && (await changes[change](command));
      return typeof changed === 'string' ? changed : command;
    };
    await t.notThrowsAsync(new Reader(folder, { ...env }, adapt, masked).follow(`docs/${page}`));
  });
}

test.before(async () => {
  cluster = await startCluster({ history: true, record: false });
  const links = {
    'node_modules/kube-troupe': '.',
    'node_modules/xstate': 'node_modules/xstate',
    'bin/troupe': 'dist/cli/main.js',
    'path/to/clone': '.',
    deploy: 'deploy',
  };
  for (const [name, target] of Object.entries(links)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    symlinkSync(resolve(target), join(folder, name));
  }
  for (const name of ['src', 'test']) mkdirSync(join(folder, name));
  const manifests = 'troupe manifests --controllers src/controller.ts --group hello-operator';
  save('package.json', JSON.stringify({ type: 'module', scripts: { manifests } }));
  save('src/controller.ts', firstBlock('docs/tutorial.md', 'ts'));
  const programs = await Promise.all((['kubectl', 'helm'] as const).map((name) => findProgram(name)));
  const PATH = [join(folder, 'bin'), ...programs.map((it) => dirname(it)), process.env.PATH].join(delimiter);
  env = { ...process.env, PATH, KUBECONFIG: cluster.kubeconfig, KUBECACHEDIR: cluster.folder };
});
test.after.always(async () => {
  await Promise.all([cluster?.stop(), member?.stop()]);
  rmSync(folder, { recursive: true, force: true });
});

follows('reference/controllers/service-account-injector.md');

follows('guides/deploying.md', () => helm('uninstall troupe'), {
  'kubectl apply --server-side -f deploy/kustomize': () => helm('uninstall troupe'),
  'troupe status': async () => (replicas ??= await start('secret-sync', 3)),
  'npm run -s manifests': async () => {
    await stop(replicas);
    await cluster.kubectl('delete', '-k', 'deploy/kustomize');
    await cluster.kubectl('delete', 'secret', 'troupe-nats', '-n', 'troupe-system');
  },
});

follows(
  'guides/stuck-objects.md',
  async () => {
    await helm('install troupe deploy/chart --set controllers={secret-sync}');
    await cluster.apply([object('Namespace', 'shop'), object('Namespace', 'platform')]);
    replicas = await start('secret-sync', 2);
    const shareOf = (shards, { member }) => shards.filter(({ holder }) => holder === member).length;
    await eventually(() => cluster.shards().then((shards) => replicas.every((it) => shareOf(shards, it) === 16)));
    save('registry.yaml', firstBlock('docs/reference/controllers/secret-sync.md', 'yaml'));
    await cluster.kubectl('apply', '-f', join(folder, 'registry.yaml'));
  },
  {
    'troupe watch': () => ':',
    'troupe poke': (poke) => untilItPrints('troupe watch secret-sync', ['waiting', poke], ['(?s)syncing.*waiting']),
    'troupe wait secret-sync/registry --for': () => cluster.apply(source('first')),
  },
);

follows('reference/controllers/secret-sync.md');

follows('guides/dashboard.md', undefined, {
  'troupe inspect': (command) => untilItPrints(`${command} --port 0`, ['Dashboard: http']),
});

follows('guides/nats.md', () => stop(replicas), {
  TROUPE_NATS: (command) => untilItPrints(command, ['connected to NATS']),
});

follows('guides/traces.md', undefined, {
  async OTEL_EXPORTER(command) {
    const collector = createServer((_, reply) => (save('collected', ''), reply.end())).unref();
    await once(collector.listen(0, '127.0.0.1'), 'listening');
    const sending = command.replace('collector:4318', `127.0.0.1:${collector.address().port}`);
    return untilItPrints(sending, ['active', 'until [ -e collected ]; do sleep 0.1; done']);
  },
});

follows('guides/connecting.md', async () => {
  save('dev.yaml', 'apiVersion: v1\nkind: Config\n');
  copyFileSync(cluster.kubeconfig, join(folder, 'prod.yaml'));
  await type('kubectl --kubeconfig prod.yaml config rename-context $(kubectl config current-context) prod');
});

follows('internals/stored.md');
follows('reference/cli.md');
follows('internals/statecharts.md', async () => {
  const canary = readFileSync('examples/canary.ts', 'utf8');
  save('src/x.ts', canary.replace("name: 'canary'", "name: 'x'"));
});

follows(
  'guides/monitoring.md',
  async () => {
    const crd = (kind) => ({
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `${kind.toLowerCase()}s.monitoring.coreos.com` },
      spec: {
        group: 'monitoring.coreos.com',
        scope: 'Namespaced',
        names: { kind, plural: `${kind.toLowerCase()}s` },
        versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema } }],
      },
    });
    const openAPIV3Schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
    await cluster.apply(['PodMonitor', 'PrometheusRule'].map(crd));
  },
  // With no Pod, there is no log to search.
  { 'kubectl -n troupe-system logs': (command) => command.split('|')[0] },
);

follows('internals/admission.md', () =>
  helm('upgrade troupe deploy/chart --reuse-values --set controllers={secret-sync\\,service-account-injector}'),
);

follows('guides/upgrading.md', async () => {
  await helm(
    'upgrade troupe deploy/chart --reuse-values --set controllers={secret-sync\\,service-account\\,fluent-bit}',
  );
  await type('kubectl annotate syncsecretdefinition registry troupe.dev/restart-consumers-');
  await cluster.apply(source('second'));
  const configuration = (kind) =>
    object(`${kind}WebhookConfiguration`, 'hello-operator-webhooks', { apiVersion: 'admissionregistration.k8s.io/v1' });
  await cluster.apply(['Mutating', 'Validating'].map(configuration));
});

follows('reference/controllers/keda.md', async () => {
  await cluster.install({ controllers: 'scaled-object', group: 'keda' });
  const template = { metadata: { labels: { app: 'web' } }, spec: { containers: [{ name: 'web', image: 'web:1' }] } };
  const spec = { scaleTargetRef: { name: 'web' }, triggers: [{ type: 'cron', metadata: {} }] };
  await cluster.apply([
    object('Deployment', 'shop/web', {
      apiVersion: 'apps/v1',
      spec: { selector: { matchLabels: { app: 'web' } }, template },
    }),
    object('ScaledObject', 'shop/web', { apiVersion: 'keda.sh/v1alpha1', spec }),
  ]);
});

follows('guides/capture.md', async () => {
  await cluster.install({ controllers: ['test/fixtures/check/portal.js', 'examples/canary.ts'], group: 'shop' });
  env = { ...env, TROUPE_NATS: cluster.natsUrl, TROUPE_GROUP: 'shop' };
  const page = (name, data) =>
    object('ConfigMap', `shop/${name}`, { metadata: { labels: { page: 'yes' } }, data: { portal: 'web', ...data } });
  await cluster.apply([
    object('Secret', 'shop/login', { stringData: { password: 'a long password' } }),
    page('home', { path: '/home' }),
    page('draft', {}),
    object('Portal', 'shop/web', { apiVersion: 'check.troupe.dev/v1', spec: {} }),
    object('Canary', 'shop/storefront', { apiVersion: 'example.com/v1', spec: { image: 'shop:1' } }),
  ]);
  replicas = await start(undefined, 1, { group: 'shop' });
  await type('troupe wait portal/shop/web --for backoff');
});

follows('guides/history.md');

follows('guides/clusters.md', async () => {
  await stop(replicas);
  member = await startCluster({ record: false });
  copyFileSync(member.kubeconfig, join(folder, 'paris.yaml'));
  const head = `import { ConfigMap, defineController, defineResource, z } from 'kube-troupe';
      const spec = z.object({ region: z.string(), data: z.record(z.string(), z.string()) });
      const Site = defineResource({ group: 'example.com', version: 'v1', kind: 'Site', spec });`;
  save('src/spread.ts', `${head}\n${firstBlock('docs/guides/clusters.md', 'ts')}`);
  await cluster.install({ controllers: join(folder, 'src/spread.ts'), group: 'spread' });
  env = { ...env, TROUPE_GROUP: 'spread' };
  const spec = { region: 'eu', data: { level: 'info' } };
  await cluster.apply(object('Site', 'default/web', { apiVersion: 'example.com/v1', spec }));
  replicas = await start(undefined, 1, { group: 'spread' });
});

follows('guides/joining-clusters.md', () => stop(replicas), {
  'troupe run': (command) => untilItPrints(command, ['active']),
});

follows('guides/check.md', async () => {
  save('sample.yaml', firstBlock('docs/guides/check.md', 'yaml'));
  save(
    'src/site.ts',
    `import { defineController, defineResource, z } from 'kube-troupe';
     const Site = defineResource({ group: 'example.com', version: 'v1', kind: 'Site', spec: z.object({ image: z.string() }) });
     export default defineController({ name: 'site', for: Site, effects: 'kubernetes', sync() {} });`,
  );
  const author = '-c user.name=test -c user.email=test@example.com';
  await type(`git init -q && git add src && git ${author} commit -qm first && git tag v1.0.0`);
});

test('every block of commands is followed, is a script of this project, or names the test that runs its like', (t) => {
  const isScript = (line) => /^(\w+=\S+ )?(npm (test|start|run)|npx ava)\b/.test(line);
  const isFollowed = (page) =>
    ['docs/tutorial.md', ...guidesWithController(), ...followed].includes(page) || page.startsWith('templates/');
  const isRun = ({ file, info, code }) =>
    info
      ? existsSync(/^elsewhere=(test\/.+)/.exec(info)?.[1] ?? '')
      : isFollowed(file) || code.trim().split('\n').every(isScript);
  const commands = pages()
    .flatMap(blocksIn)
    .filter(({ language }) => language === 'sh');
  t.deepEqual(
    commands.filter((block) => !isRun(block)).map(({ file, line }) => `${file}:${line}`),
    [],
  );
});
