import { TerminalError } from '../../api/errors.js';
import type { External, FullDriver } from '../../api/external.js';
import type { Verb } from '../../actors/external/calls.js';
import { keyOf } from '../../kube/objects/paths.js';

/**
 * A thing outside Kubernetes as `runOnce` pretends it to be. `runOnce` never calls a driver: a model stands in for the
 * service, and holds these.
 *
 * @example
 * ```ts
 * const first = await runOnce(controller, site);
 * const drifted: ModelThing[] = first.things.map((thing) => ({ ...thing, spec: { size: 99 } }));
 * const next = await runOnce(controller, first.object, { objects: first.objects, things: drifted });
 * ```
 * @category Things outside Kubernetes
 */
export interface ModelThing {
  /** The `name` of its driver. */
  kind: string;
  /** The id by which the service knows it. */
  id: string;
  /** What `create` or `update` was last given. Change it to make the thing drift. */
  spec?: unknown;
  /** What `observe` gives until the next `update`. Default: what the driver's `model` makes of the spec, or the spec. */
  state?: unknown;
  /** The key that `create` was given. It is set for a thing that the controller has made. */
  key?: string;
}

/**
 * One call that a run would have made to a driver. `runOnce` lists them in its report's `calls`.
 *
 * @example
 * ```ts
 * const { calls } = await runOnce(controller, site);
 * const creates: ModelCall[] = calls.filter(({ verb }) => verb === 'create');
 * ```
 * @category Things outside Kubernetes
 */
export interface ModelCall {
  /** The `name` of the driver. */
  kind: string;
  /** The function that was called. */
  verb: Exclude<Verb, 'list'>;
  /** The thing's id, for `observe`, `update` and `delete`. */
  id?: string;
  /** The spec that was sent, for `create` and `update`. */
  spec?: unknown;
}

/** Carries a call to the service and its reply back. Either may be slow or lost. */
export type Carrier = <T>(call: ModelCall, serve: () => T) => Promise<T>;

interface Version {
  at: number;
  /** Unset once it is deleted. */
  thing: ModelThing | undefined;
}

interface Needs {
  newId(kind: string): string;
  /** For how long `observe` and `find` go on showing things as they were. */
  lag: number;
  /** In place of each driver's own. */
  pace(driver: FullDriver): Pick<FullDriver, 'poll' | 'grace'>;
  /** Whether a kind that is only read has a thing for every id, as its `model` describes it. */
  imagines: boolean;
}

/** Stands in for the services of all external kinds. It has the same functions as each real driver, and no others. */
export class ModelServices {
  /** By kind and id. `name` says for which object it was made, and as what. */
  private readonly histories = new Map<string, { versions: Version[]; name: string }>();

  constructor(
    private readonly needs: Needs,
    given: readonly ModelThing[] = [],
  ) {
    for (const thing of given)
      this.histories.set(`${thing.kind} ${thing.id}`, { versions: [{ at: -Infinity, thing }], name: thing.id });
  }

  /** As they really are, in the order of their making. */
  get things(): { thing: ModelThing; name: string }[] {
    return [...this.histories.values()].flatMap(({ versions, name }) => {
      const { thing } = versions.at(-1)!;
      return thing ? { thing, name } : [];
    });
  }

  delete(kind: string, id: string): void {
    this.change(kind, id, undefined);
  }

  driverOf({ driver }: External, carry: Carrier): FullDriver {
    const { name: kind, model, secret } = driver;
    const hasStates = this.things.some(({ thing }) => thing.kind === kind && 'state' in thing);
    const standIns: Partial<FullDriver> = {
      create: (spec, { key, id: chosen, owner, name }) =>
        carry({ kind, verb: 'create', spec }, () => {
          const id = chosen || this.needs.newId(kind);
          if (this.real(kind, id)) throw new TerminalError(`${id} exists`, { reason: 'Clash' });
          const versions = this.histories.get(`${kind} ${id}`)?.versions ?? [];
          this.histories.set(`${kind} ${id}`, { versions, name: chosen || `${name} of ${keyOf(owner)}` });
          this.change(kind, id, { kind, id, key, spec });
          return secret ? { id, secret: Object.fromEntries(secret.map((it) => [it, this.needs.newId(it)])) } : id;
        }) as never,
      find: (key) =>
        carry({ kind, verb: 'find' }, () =>
          [...this.histories.values()].flatMap(({ versions }) => {
            const { thing } = this.shown(versions) ?? {};
            return thing?.kind === kind && thing.key === key ? thing.id : [];
          }),
        ),
      observe: (id) => carry({ kind, verb: 'observe', id }, () => this.stateOf(driver, id)),
      update: (id, spec) =>
        carry({ kind, verb: 'update', id, spec }, () => {
          const thing = this.real(kind, id);
          if (!thing) throw new Error(`${id} does not exist`);
          this.change(kind, id, { kind, id, ...(thing.key && { key: thing.key }), spec });
        }),
      delete: (id) => carry({ kind, verb: 'delete', id }, () => this.delete(kind, id)),
    };
    return {
      ...driver,
      ...Object.fromEntries(Object.entries(standIns).filter(([verb]) => driver[verb as Verb])),
      ...this.needs.pace(driver),
      // It is written for what the real service answers.
      matches: model || hasStates ? driver.matches : undefined,
      lingers: 0,
      list: undefined,
      watch: undefined,
      rate: undefined,
    };
  }

  private real(kind: string, id: string): ModelThing | undefined {
    return this.histories.get(`${kind} ${id}`)?.versions.at(-1)?.thing;
  }

  private shown(versions: readonly Version[] = []): Version | undefined {
    return versions.findLast(({ at }) => at <= performance.now() - this.needs.lag);
  }

  private change(kind: string, id: string, thing: ModelThing | undefined): void {
    this.histories.get(`${kind} ${id}`)?.versions.push({ at: performance.now(), thing });
  }

  private stateOf({ name, model, create }: FullDriver, id: string): unknown {
    if (!create && this.needs.imagines) return model!(undefined, { id, age: Infinity });
    const { thing, at = 0 } = this.shown(this.histories.get(`${name} ${id}`)?.versions) ?? {};
    return thing && (thing.state ?? model?.(thing.spec, { id, age: performance.now() - at }) ?? thing.spec ?? {});
  }
}
