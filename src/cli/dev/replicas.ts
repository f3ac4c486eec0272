import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { CONFIGURATIONS } from '../../admission/manifests.js';
import { webhooksName } from '../../admission/names.js';
import { messageOf } from '../../api/errors.js';
import type { Kind } from '../../api/kind.js';
import type { Cluster, LogLine, OperatorOptions, Replica } from '../../testing/index.js';
import { clock, plain, print, styled } from '../terminal.js';

/** Long enough to see the others take its shards. */
const RESTART_MS = 5000;

export function say(message: string): void {
  print(`${clock(new Date().toISOString())}  ${styled('bold', message)}`);
}

export const titleOf = ({ pid, member }: Replica): string => `pid ${pid} (${member})`;

const KINDS: Kind[] = Object.values(CONFIGURATIONS);

/** Returns the function that puts the configurations back as they now are. */
async function rememberWebhooks(cluster: Cluster, group: string): Promise<() => Promise<unknown>> {
  const metadata = { name: webhooksName({ group }) };
  const found = await Promise.all(KINDS.map((kind) => cluster.get(kind, metadata)));
  const documents = found.flatMap((it) => (it ? { ...it, metadata } : []));
  return () => cluster.apply(documents);
}

/** What `troupe dev` has in place of a Deployment. */
export class DevReplicas {
  replicas: Replica[] = [];
  private readonly inTurn = pLimit(1);
  private stopped = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly operator: OperatorOptions & { group: string },
    private readonly count: number,
    /** Joins the member clusters, with the rights that the controllers now need there. */
    private readonly join: () => Promise<unknown>,
    private readonly logLevel?: string,
  ) {}

  /** Installs the controllers as they now are and replaces the replicas. If that fails, the old ones stay, with their webhooks. */
  rollOut(): Promise<void> {
    return this.inTurn(async () => {
      const { cluster, operator } = this;
      const restoreWebhooks = await rememberWebhooks(cluster, operator.group);
      const fresh = await cluster
        .install(operator)
        .then(this.join)
        .then(() => this.start(this.count))
        .catch(async (error: unknown) => {
          await restoreWebhooks();
          throw error;
        });
      const old = this.replicas;
      this.replicas = fresh;
      await Promise.all(old.map((replica) => replica.stop()));
      if (old.length) for (const replica of fresh) say(`replica ${titleOf(replica)} has joined`);
    });
  }

  stop(): void {
    this.stopped = true;
  }

  private async start(count: number): Promise<Replica[]> {
    const args = [...(this.operator.args ?? []), ...(this.logLevel ? ['--log-level', this.logLevel] : [])];
    const options = { ...this.operator, args, wait: false, onLog: (line: LogLine) => this.show(line) };
    const replicas = await Promise.all(Array.from({ length: count }, () => this.cluster.startReplica(options)));
    try {
      await Promise.all(replicas.map((replica) => replica.ready()));
    } catch (error) {
      for (const replica of replicas) replica.kill();
      throw error;
    }
    for (const replica of replicas) void this.replaceWhenItExits(replica);
    return replicas;
  }

  private async replaceWhenItExits(replica: Replica): Promise<void> {
    const { signal, code } = await replica.exited;
    const wanted = (): boolean => !this.stopped && this.replicas.includes(replica);
    if (wanted()) say(`replica ${replica.pid} exited with ${signal ?? code}; another starts in ${RESTART_MS / 1000} s`);
    while (wanted()) {
      await sleep(RESTART_MS);
      await this.inTurn(async () => {
        if (!wanted()) return;
        const [next] = await this.start(1);
        this.replicas[this.replicas.indexOf(replica)] = next!;
        say(`replica ${titleOf(next!)} has joined`);
      }).catch((error: unknown) => wanted() && say(`could not replace it: ${messageOf(error)}`));
    }
  }

  /** Without `--log-level`: trouble, and what controllers and webhooks say. The transitions tell the rest. */
  private show({ level, message, controller, webhook, object, replica, time, ...fields }: LogLine): void {
    const speaker = controller ?? webhook;
    if (this.stopped || (level === 'info' && !this.logLevel && (!speaker || message.startsWith('waiting: ')))) return;
    const subject = [speaker, object].filter(Boolean).join('/');
    const more = Object.keys(fields).length ? JSON.stringify(fields) : '';
    const label = styled(level === 'error' ? 'red' : level === 'warn' ? 'yellow' : 'dim', `(${level})`.padEnd(10));
    print([clock(new Date().toISOString()), label, ...[subject, message, more].filter(Boolean).map(plain)].join('  '));
  }
}
