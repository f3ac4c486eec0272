import { setFlagsFromString } from 'node:v8';
import type { Command } from 'commander';
import type { Blueprint } from '../../actors/definition/blueprint.js';
import type { ObjectActor } from '../../actors/object/actor.js';
import { DryRunReport } from '../../runtime/dry-run.js';
import { untilIdle } from '../../runtime/once.js';
import { operatorOf } from '../../runtime/operator.js';
import { optionsFrom } from '../../runtime/option-flags.js';
import { ownsExternals } from '../../runtime/outside.js';
import { Replica } from '../../runtime/replica.js';
import { type ReplicaOptions, settingsOf, settingsSchema } from '../../runtime/settings.js';
import { surviveStrays } from '../../runtime/strays.js';
import { logLevels } from '../../telemetry/log.js';
import { addInstallationFlags } from '../controllers.js';
import {
  addNatsFlags,
  checked,
  contextFlag,
  duration,
  flag,
  kubeconfigFlag,
  list,
  longDuration,
  type NatsFlags,
  natsFrom,
} from '../flags.js';
import { addHistoryFlags, type HistoryFlags, historyFrom } from '../history-flags.js';

type Flags = Omit<ReplicaOptions, 'controllers' | 'nats' | 'history'> &
  NatsFlags &
  HistoryFlags & { once?: boolean; dryRun?: boolean };

const shardCount = checked(settingsSchema.shape.shards, Number);
const leaseDuration = checked(settingsSchema.shape.leaseDuration, duration);
const lifetime = checked(settingsSchema.shape.webhookCertLifetime, longDuration);
const rate = checked(settingsSchema.shape.restartsPerSecond, Number);

function stateLine({ host, key, state, context }: ObjectActor): string {
  const { reason, message, lastError } = context;
  const why = state === 'waiting' ? `${reason}: ${message}` : lastError?.message;
  return `${state === 'waiting' ? 'waiting' : 'failed'} ${host.blueprint.name} ${key}: ${why}`;
}

/**
 * V8 expects to have a large machine to itself. It would let the heap grow to four times what is live before it collects,
 * and spend more CPU on waking the threads of a small collection than on the collection. A flag of the user's wins.
 */
function tuneCollector(): void {
  const isGiven = (name: RegExp): boolean => process.execArgv.some((flag) => name.test(flag));
  if (!isGiven(/^--heap.growing.percent/)) setFlagsFromString('--heap-growing-percent=30');
  if (!isGiven(/^--parallel.scavenge/)) setFlagsFromString('--no-parallel-scavenge');
}

/** Resolves to the exit code. */
async function finish(replica: Replica, dryRun: DryRunReport | undefined, skipped: Blueprint[]): Promise<number> {
  await replica.ready;
  const { waiting, failed } = await untilIdle(replica.supervisors, () => replica.hasItsShards);
  const notes = skipped.map(
    ({ name }) => `skipped ${name}: it may have effects outside Kubernetes, which no dry run holds back`,
  );
  const lines = [...notes, ...[...waiting, ...failed].map(stateLine), ...(dryRun?.lines() ?? [])];
  process.stdout.write(lines.map((line) => `${line.replace(/\p{Cc}/gu, ' ')}\n`).join(''));
  return failed.length ? 1 : 0;
}

function signalled(): Promise<void> {
  return new Promise((resolve) => {
    // A second signal finds no handler, and ends the process at once.
    for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => resolve());
  });
}

export default async function run(command: Command, args: string[]): Promise<void> {
  addHistoryFlags(addNatsFlags(command.addOption(kubeconfigFlag())))
    .addOption(
      flag(
        '--http-addr <host:port>',
        'serve /healthz, /readyz and /metrics here; :8080 means all interfaces; default: nowhere',
      ),
    )
    .addOption(
      flag(
        '--shards <count>',
        "into how many sets the replicas divide the objects, from 1 to 1024; only the operator's first replica decides; default: 32",
      ).argParser(shardCount),
    )
    .addOption(
      flag(
        '--lease-duration <duration>',
        "how long a replica's Lease lasts without a renewal, in whole seconds from 1s to 1h; default: 10s",
      ).argParser(leaseDuration),
    )
    .addOption(
      flag(
        '--restarts-per-second <rate>',
        'how many workloads one replica may roll in a second, above 0; default: 2',
      ).argParser(rate),
    )
    .addOption(flag('--log-level <level>', 'the lowest level that is logged; default: info').choices(logLevels))
    .addOption(
      flag('--log-format <format>', 'how the log is written; default: pretty on a terminal, else json').choices([
        'json',
        'pretty',
      ]),
    )
    .addOption(contextFlag())
    .addOption(flag('--whole-cache', "keep other replicas' objects in memory too, so that a takeover fetches less"))
    .addOption(
      flag('--webhook-addr <host:port>', 'serve webhooks and conversions here, if there are any; default: :9443'),
    )
    .addOption(
      flag(
        '--webhook-cert-lifetime <duration>',
        "how long the replicas' own certificate lasts, from 10s to 10y; default: 365d",
      ).argParser(lifetime),
    )
    .addOption(
      flag(
        '--cluster-allow <list>',
        "what member clusters' kubeconfigs may use of this machine: program=PATH, file=PATH, env=NAME; default: nothing",
      ).argParser(list),
    )
    .addOption(flag('--once', 'work until nothing is left to do, then exit'))
    .addOption(flag('--dry-run', 'take no Lease, change nothing, print what would change, and exit'));
  const controllers = await addInstallationFlags(command, args);

  command.action(async (flags: Flags) => {
    const settings = settingsOf({ ...flags, controllers, nats: natsFrom(flags), history: historyFrom(flags) });
    const { blueprints: all, admission } = operatorOf(controllers, optionsFrom(command, controllers));
    const dryRun = flags.dryRun ? new DryRunReport() : undefined;
    const skipped = dryRun ? all.filter((it) => it.sharded && !it.fenced && !ownsExternals(it)) : [];
    const blueprints = all.filter((blueprint) => !skipped.includes(blueprint));
    const replica = await Replica.load(settings, { blueprints, admission }, dryRun?.add);
    surviveStrays(replica.log);
    tuneCollector();
    const batch = Boolean(flags.once || dryRun);
    const ended = replica.ended.then(() => 0);
    const worked = replica.start().then(() => (batch ? finish(replica, dryRun, skipped) : ended));
    const interrupted = signalled().then(() => Number(batch));
    const code = await Promise.race([worked, ended, interrupted]).finally(() => replica.stop());
    // A controller's own clients may hold the event loop open.
    process.stdout.write('', () => process.stderr.write('', () => process.exit(code)));
  });
}
