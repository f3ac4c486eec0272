import { clock } from './clock.js';
import { blueprintOf } from '../../src/actors/definition/blueprint.js';
import { EventKind } from '../../src/actors/write/reports.js';
import { ConfigMap, Deployment, Lease, PodTemplate, Secret } from '../../src/index.js';
import { Admin } from '../../src/testing/memory/admin.js';
import { collect } from '../../src/testing/memory/collector.js';
import { Server } from '../../src/testing/memory/server.js';
import { Storage } from '../../src/testing/memory/storage.js';
import { matches } from '../../src/testing/requests.js';
import { Offence, World as Simulation } from '../../src/testing/simulation/world.js';

export { Offence };

const RUNNING = ['syncing', 'restarting', 'finalizing'];

export const isWrite = ({ verb, dryRun }) => !dryRun && /^(create|update|patch|delete)$/.test(verb);

/** The package's simulation, with a garbage collector and the runtime's own invariants. Tests use `storage` as the administrator. */
export class World extends Simulation {
  static async create({ kinds = [], ...options } = {}) {
    await clock.restart(options.seed ?? 1);
    let uids = 0;
    const storage = new Storage(() => `uid-${++uids}`);
    const server = new Server(storage, [ConfigMap, Secret, Deployment, Lease, EventKind, PodTemplate, ...kinds]);
    const isOrphan = ({ metadata: { ownerReferences: [owner] = [], namespace } }) =>
      owner && storage.get(owner, { name: owner.name, namespace })?.metadata.uid !== owner.uid;
    storage.watchers.add(({ before, after }) => {
      if (!after || (!before && isOrphan(after))) setTimeout(() => collect(new Admin(server)), 10);
    });
    const world = new World(clock, server, options);
    world.invariants.push(
      () => world.checkSlots(),
      () => world.checkBodies(),
    );
    return world;
  }

  /** A member cluster, with no garbage collector. */
  member(name, labels?) {
    let uids = 0;
    return this.join(name, new Server(new Storage(() => `${name}-${++uids}`), [ConfigMap, Secret, Deployment]), labels);
  }

  start(...controllers) {
    return this.add(controllers.map((it) => blueprintOf(it)));
  }

  requests(match = {}) {
    return this.network.sent.filter((request) => matches(match, request));
  }

  writes(match = {}) {
    return this.requests(match).filter(isWrite);
  }

  private checkBodies() {
    for (const { supervisors } of this.replicas) {
      for (const { actors, kinds } of supervisors) {
        for (const { key, uid } of actors.values())
          if (uid && kinds.lacksBody(key)) throw new Offence(`${key} has an actor, and only a stub in the cache`);
      }
    }
  }

  private checkSlots() {
    for (const { supervisors } of this.replicas) {
      for (const { actors, slots, blueprint } of supervisors) {
        let holders = 0;
        let outside = 0;
        for (const { state, run, key, follower } of actors.values()) {
          if (RUNNING.includes(state) !== Boolean(run))
            throw new Offence(`${key} is ${state} ${run ? 'with' : 'without'} a run`);
          if (state !== 'syncing' && state !== 'finalizing') continue;
          // A run gives its slot back when an outside service admits it, or a member cluster is slow.
          if (follower || blueprint.clusters) outside++;
          else holders++;
        }
        if (slots.taken < holders || slots.taken > holders + outside)
          throw new Offence(`${slots.taken} slots are taken for ${holders} runs`);
        if (holders > blueprint.concurrency) throw new Offence(`${holders} runs exceed the concurrency`);
      }
    }
  }
}
