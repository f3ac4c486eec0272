import type { Controller } from '../../../api/controller.js';
import type { External, Thing } from '../../../api/external.js';
import type { KubeObject, Manifest, ObjectRef } from '../../../api/types.js';
import { keyOf, placed } from '../../../kube/objects/paths.js';
import { guarded } from './services.js';

interface Writes {
  ensure(child: Manifest): unknown;
  keep(kind: { kind: string }, ref: ObjectRef): void;
}

type Member = Writes & { name: string };

interface Ctx extends Writes {
  cluster?(name: string): Member;
  clusters?(query: unknown): Promise<Member[]>;
  eachCluster?(which: unknown, work: (member: Member) => unknown): unknown;
  manage(kind: External, ...more: unknown[]): Promise<Thing>;
}

type Code = (object: KubeObject, ctx: Ctx, ...more: unknown[]) => unknown;

/** The run must still be able to tell whether the code has awaited the call. */
function onceAwaited<T>(call: Promise<T>, change: (value: T) => T): Promise<T> {
  const then = call.then.bind(call);
  call.then = (fulfilled, rejected) => then(change).then(fulfilled, rejected);
  return call;
}

/** Watches a controller's own code at work, and changes nothing of what it does. */
export class Spy {
  /** How many of its calls have begun, and how many of those have not ended. */
  calls = 0;
  active = 0;
  /** By controller and key: what the object's code threw last. */
  readonly thrown = new Map<string, unknown>();
  /** By kind, name and cluster: the children that it has named in these ways. */
  readonly ensured = new Set<string>();
  readonly kept = new Set<string>();

  constructor(private readonly accuse: (error: Error) => void) {}

  /** With a stand-in, `setup` gives that and there is no `teardown`. */
  watched(controller: Controller, standIn: { value: unknown } | undefined): Controller {
    const { name, spec } = controller;
    const watch = (code: unknown): Code | undefined =>
      code ? this.watching(name, (code as Code).bind(spec)) : undefined;
    const steps = spec.steps && Object.fromEntries(Object.entries(spec.steps).map(([key, it]) => [key, watch(it)]));
    const setup = standIn
      ? () => standIn.value
      : spec.setup && ((context: never) => this.during(() => spec.setup!(context)));
    return {
      ...controller,
      spec: { ...spec, sync: watch(spec.sync), finalize: watch(spec.finalize), steps, setup } as never,
    };
  }

  async during<T>(call: () => T | Promise<T>): Promise<T> {
    this.active++;
    try {
      return await call();
    } finally {
      this.active--;
    }
  }

  private watchWrites<T extends Writes>(writes: T, cluster?: string): T {
    const { ensure, keep } = writes;
    writes.ensure = (child) => (
      this.ensured.add(placed(`${child?.kind} ${child?.metadata?.name}`, cluster)),
      ensure(child)
    );
    writes.keep = (kind, ref) => (this.kept.add(placed(`${kind?.kind} ${ref?.name}`, cluster)), keep(kind, ref));
    return writes;
  }

  /** What the work of `eachCluster` throws never leaves that call, so it is noted here. */
  private watchMembers(ctx: Ctx, rethrow: (error: unknown) => never): void {
    const { cluster, clusters, eachCluster } = ctx;
    if (!cluster || !clusters || !eachCluster) return;
    const watched = (member: Member): Member => this.watchWrites(member, member.name);
    ctx.cluster = (name) => watched(cluster(name));
    ctx.clusters = (query) => onceAwaited(clusters(query), (members) => members.map(watched));
    ctx.eachCluster = (which, work) => {
      const attempt = async (member: Member): Promise<unknown> => work(watched(member));
      return eachCluster(which, typeof work === 'function' ? (member) => attempt(member).catch(rethrow) : work);
    };
  }

  private watching(controller: string, code: Code): Code {
    return async (object, ctx, ...more) => {
      const { manage } = ctx;
      const rethrow = (error: unknown): never => {
        this.thrown.set(`${controller} ${keyOf(object.metadata)}`, error);
        throw error;
      };
      ctx.manage = (kind, ...rest) => onceAwaited(manage(kind, ...rest), (thing) => guarded(thing, kind, this.accuse));
      this.watchWrites(ctx);
      this.watchMembers(ctx, rethrow);
      this.calls++;
      try {
        return await this.during(() => code(object, ctx, ...more));
      } catch (error) {
        return rethrow(error);
      }
    };
  }
}
