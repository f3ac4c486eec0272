/** What each command's help ends with. */

interface CommandHelp {
  /** What the flags cannot say. */
  note?: string;
  examples: string[];
  /** When the command exits with each code. */
  exits: Record<number, string>;
}

const NEEDS_NATS = 'It needs NATS: pass --nats, or set TROUPE_NATS.';

export const commandHelp: Record<string, CommandHelp> = {
  run: {
    note: 'With --controllers, this help lists the options of those controllers.',
    examples: [
      'troupe run --controllers src/controller.ts --group sites --nats nats://127.0.0.1:4222',
      'troupe run --controllers secret-sync --dry-run',
    ],
    exits: {
      0: 'a signal stopped it, or --once or --dry-run ended and no object failed',
      1: 'it could not start or go on, or --once or --dry-run was interrupted or had an object fail',
    },
  },
  manifests: {
    note: 'Give it the same flags and controller options as "troupe run".',
    examples: ['troupe manifests --controllers src/controller.ts | kubectl apply --server-side -f -'],
    exits: { 0: 'it printed the manifests', 1: 'it could not make them, or with --check the API server refused a CRD' },
  },
  join: {
    note: [
      'It needs --member-kubeconfig or --member-context, for an administrator of the member cluster.',
      '--kubeconfig and --context are for an administrator of the cluster in which the replicas run.',
      'When you run it again, it keeps the labels, the server and the lifetime that you gave before.',
    ].join('\n'),
    examples: ['troupe join paris --member-kubeconfig paris.yaml --label region=eu --controllers src/controller.ts'],
    exits: { 0: 'the cluster is registered', 1: 'it could not be registered' },
  },
  leave: {
    note: 'Without --member-kubeconfig or --member-context, it deletes only the Secret that registers the cluster.',
    examples: ['troupe leave paris --member-kubeconfig paris.yaml'],
    exits: { 0: 'the cluster is no longer registered', 1: 'the join could not be undone' },
  },
  migrate: {
    note: 'It runs with your own rights, and can be interrupted and run again.',
    examples: ['troupe migrate databases.example.com', 'troupe migrate --controllers src/controller.ts'],
    exits: {
      0: "every object is rewritten, and the CRD's storedVersions are trimmed",
      1: 'a CRD could not be migrated; it names each object that it could not rewrite',
    },
  },
  dev: {
    examples: [
      'troupe dev --controllers src/controller.ts',
      'troupe dev --controllers fluent-bit -- --fluent-bit-namespaced',
    ],
    exits: { 0: 'you stopped it, and the cluster is deleted', 1: 'it could not start' },
  },
  check: {
    note: 'It also takes the flags of your controllers, as "troupe run" does.',
    examples: [
      'troupe check --controllers src/controller.ts sample.yaml',
      'troupe check --controllers src/controller.ts --minutes 5 --write-test test/found.test.ts sample.yaml',
    ],
    exits: {
      0: 'every law that was tried holds',
      1: 'a law is broken',
      2: 'it could not check, or no sample ever became Ready',
    },
  },
  capture: {
    note: `${NEEDS_NATS}\nIt reads the objects with your own kubeconfig.`,
    examples: ['troupe capture site/shop/web -o test/web.yaml'],
    exits: { 0: 'it wrote the file', 1: 'it could not capture the object or write the file' },
  },
  init: {
    examples: ['troupe init hello-operator'],
    exits: { 0: 'it made the project', 1: 'it could not, as when the folder already has one of its files' },
  },
  types: {
    examples: ['kubectl get crd scaledobjects.keda.sh -o yaml | troupe types - -o src/keda.ts'],
    exits: { 0: 'it wrote the module', 1: 'a file could not be read or written, or lacks what was asked for' },
  },
  status: {
    note: 'Without --nats it reads the Leases, and shows only replicas and shards.',
    examples: ['troupe status --nats nats://127.0.0.1:4222', 'troupe status --group sites -n troupe-system'],
    exits: { 0: 'a replica is live, even if objects are stuck', 1: 'no replica is live, or it could not ask' },
  },
  watch: {
    note: `${NEEDS_NATS}\nWith -o json it prints one status message a line.`,
    examples: ['troupe watch site/shop', 'troupe watch --watch-only -o json'],
    exits: { 0: 'you stopped it', 1: 'replicas answer and none runs the controller, or NATS could not be reached' },
  },
  history: {
    note: `${NEEDS_NATS}\nThe server must run JetStream. It also shows deleted objects.`,
    examples: ['troupe history site/shop/web --since 12h'],
    exits: {
      0: 'it printed the history, which may be empty',
      1: 'the history cannot be read, or the controller is unknown',
    },
  },
  describe: {
    note: NEEDS_NATS,
    examples: ['troupe describe site/shop/web', 'troupe describe -n shop site/web site/api -o json'],
    exits: { 0: 'it described every object', 1: 'no replica has one of the objects, or NATS could not be reached' },
  },
  poke: {
    note: `${NEEDS_NATS}\nIt does not wait for the sync to end.`,
    examples: ['troupe poke site/shop/web'],
    exits: { 0: 'every object will be synced', 1: 'no replica has one of the objects, or NATS could not be reached' },
  },
  send: {
    note: 'It needs no NATS. You need get and patch on the object, and list on Events to learn why one was dropped.',
    examples: [
      'troupe send release shop/web approve --generation 7',
      `troupe send release shop/web reject --data '{"why":"too slow"}'`,
    ],
    exits: {
      0: 'the chart took the event, or with --timeout 0 the event was sent',
      1: 'the event was dropped, is still queued, or could not be sent',
    },
  },
  wait: {
    note: `${NEEDS_NATS}\nJust after an edit an object may still be ready from before, so pass --generation.`,
    examples: [
      'troupe wait site/shop/web --generation 2',
      'troupe wait release/shop/web --for chart=released --timeout 5m',
    ],
    exits: {
      0: 'every object reached the state',
      1: 'the time ran out, and it says where the object is; or it could not ask',
    },
  },
  inspect: {
    note: `${NEEDS_NATS}\nThe dashboard has no login, so anyone on this machine can use it.`,
    examples: ['troupe inspect --nats nats://127.0.0.1:4222', 'troupe inspect --stately secret-sync'],
    exits: { 0: 'you stopped it', 1: 'NATS could not be reached, or the port is taken' },
  },
  machines: {
    examples: ['troupe machines release --controllers src/controller.ts -o mermaid'],
    exits: { 0: 'it printed the charts', 1: 'there is no such chart, or a module could not be loaded' },
  },
  resolve: {
    examples: ['troupe resolve scaledobject/web -n shop -o yaml'],
    exits: { 0: 'every trigger has what it needs', 1: 'a trigger lacks something, or a read failed' },
  },
};

/** The text that follows a command's flags. */
export function closingHelp(name: string): string {
  const { note, examples, exits } = commandHelp[name]!;
  return [
    ...(note ? ['', note] : []),
    '',
    'Examples:',
    ...examples.map((line) => `  ${line}`),
    '',
    'Exit codes:',
    ...Object.entries(exits).map(([code, when]) => `  ${code}  ${when}`),
  ].join('\n');
}
