import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { Supervisor } from '../../actors/controller/supervisor.js';
import { statusOf } from '../../actors/object/describe.js';
import type { Bus, Incoming } from '../../bus/connection.js';
import type { ReplicaInfo, SnapshotPage, StatusMessage } from '../../bus/protocol.js';
import { filterSchema, parseIncoming, Refusal, refusalOf } from '../../bus/requests.js';
import { subjects } from '../../bus/subjects.js';
import { definitionOf } from '../../machines/definition.js';
import { actorsOf } from '../actors.js';

/** With the longest messages, a page stays under NATS's default limit of 1 MiB. */
const PAGE = 250;
const MAX_SNAPSHOTS = 16;
const WAIT = { everyMs: 20, looksPerPage: 25, looks: 1500 };
const snapshotSchema = z.object({
  v: z.literal(1),
  filter: filterSchema,
  actors: z.boolean().default(true),
  chartOf: z.string().optional(),
});

interface Needs {
  bus: Bus;
  /** The connection to answer on. */
  answering(): Promise<Bus>;
  group: string;
  supervisors: readonly Pick<Supervisor, 'blueprint' | 'actors' | 'starting'>[];
  replicaId(): string;
  info(): ReplicaInfo;
}

/** Answers requests for the present states of this replica's actors. */
export function serveSnapshots({ bus, answering, group, supervisors, replicaId, info }: Needs): void {
  let underWay = 0;

  async function snapshot(incoming: Incoming): Promise<void> {
    const request = incoming.size ? parseIncoming(incoming, snapshotSchema) : snapshotSchema.parse({ v: 1 });
    const { source } = supervisors.find(({ blueprint }) => blueprint.name === request.chartOf)?.blueprint.chart ?? {};
    const [on, chart] = [await answering(), source && definitionOf(source)];
    let page = 0;
    let actors: StatusMessage[] = [];
    const send = (last: boolean): void => {
      incoming.respond({ v: 1, ...info(), page: page++, last, actors, chart } satisfies SnapshotPage, on);
      actors = [];
    };
    if (!request.actors) return send(true);
    if (underWay >= MAX_SNAPSHOTS) throw new Refusal('Unavailable', 'too many snapshots are under way');
    underWay++;
    // A shard whose actors have not all begun would look as if they were gone.
    for (let look = 1; look <= WAIT.looks && supervisors.some(({ starting }) => starting); look++) {
      await sleep(WAIT.everyMs);
      // An empty page tells the asker to go on waiting.
      if (look % WAIT.looksPerPage === 0) send(false);
    }
    for (const actor of actorsOf(supervisors, request.filter)) {
      if (actors.push(statusOf(actor, replicaId())) < PAGE) continue;
      send(false);
      await on.pace();
    }
    send(true);
    underWay--;
  }

  bus.subscribe(subjects.snapshot(group), (incoming) => {
    snapshot(incoming).catch((error: unknown) => incoming.respond(refusalOf(error)));
  });
}
