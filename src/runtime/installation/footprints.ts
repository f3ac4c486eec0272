/**
 * A controller's children and finalizers outlast its definition. The group keeps a record of them in one Lease, so that
 * a replica notices what a controller has left behind that was renamed, or has dropped a kind, a finalizer or a
 * namespace.
 */
import { z } from 'zod';
import type { Blueprint } from '../../actors/definition/blueprint.js';
import { hasCode, messageOf } from '../../api/errors.js';
import type { Kind } from '../../api/kind.js';
import { Lease } from '../../api/kinds.js';
import type { Logger } from '../../api/types.js';
import { namespacesOf } from '../../kube/cache/cache.js';
import type { KubeClient } from '../../kube/client/client.js';
import { collectionPath } from '../../kube/objects/paths.js';
import { GROUP_LABEL, ROLE_LABEL } from '../../leader/members/lease-format.js';

const PREFIX = 'controller.troupe.dev/';
/** Only while something is left behind, or is being cleared away. */
const REVIEW_MS = 10_000;

const footprintSchema = z.looseObject({
  owns: z.array(z.string()),
  finalizers: z.array(z.string()),
  /** Unset for all. */
  namespaces: z.array(z.string()).optional(),
});
type Footprint = z.output<typeof footprintSchema>;

export interface Running {
  blueprint: Pick<Blueprint, 'name' | 'identity' | 'spec' | 'for' | 'owns' | 'finalizer' | 'formerFinalizers'>;
  mayHaveChildren(kind: Kind): boolean;
}

interface Review {
  /** By identity. `undefined` for a controller that leaves nothing. */
  record: Map<string, Footprint | undefined>;
  stranded: string[];
  /** Some children of a former kind are still to go. */
  clearing: boolean;
}

const nameOf = ({ kind, group }: Kind): string => (group ? `${kind}.${group}` : kind);
const sorted = (names: readonly string[]): string[] => [...new Set(names)].sort();

function inWords({ owns, finalizers }: Footprint): string {
  const parts = [
    owns.length && `its children (${owns.join(', ')})`,
    finalizers.length && `its finalizer ${finalizers.join(', ')}`,
  ];
  return parts.filter(Boolean).join(' and ');
}

/** Where a controller sees its objects and their children. `undefined` if it sees its objects everywhere. */
function reachOf({ for: kind, owns }: Running['blueprint'], watched: readonly string[]): string[] | undefined {
  const placesOf = (kinds: readonly Kind[]): (string | undefined)[] =>
    kinds.filter(({ namespaced }) => namespaced).flatMap((it) => namespacesOf(it, watched));
  const deciding = placesOf(kind.namespaced ? [kind] : owns);
  if (!deciding.length || deciding.includes(undefined)) return undefined;
  return sorted(placesOf([kind, ...owns]).filter((it) => it !== undefined));
}

/** In words, and empty if there are none. */
function namespacesLeft({ namespaces }: Footprint, reach: string[] | undefined): string {
  if (!reach) return '';
  return namespaces?.filter((it) => !reach.includes(it)).join(', ') ?? `any namespace but ${reach.join(', ')}`;
}

/** `forget` gives the command that takes a controller out of the record. */
function review(
  recorded: ReadonlyMap<string, Footprint>,
  { running, watchNamespaces }: Pick<Needs, 'running' | 'watchNamespaces'>,
  forget: (identity: string) => string,
): Review {
  const result: Review = { record: new Map(), stranded: [], clearing: false };
  const report = (identity: string, problem: string, remedy: string): void =>
    void result.stranded.push(`${problem}. ${remedy}. If nothing is left, run: ${forget(identity)}`);
  for (const controller of running) {
    const { name, identity, spec, owns, finalizer, formerFinalizers } = controller.blueprint;
    const reach = reachOf(controller.blueprint, watchNamespaces);
    const before = recorded.get(identity) ?? { owns: [], finalizers: [], namespaces: reach };
    const left = {
      owns: before.owns.filter((it) => !owns.some((kind) => nameOf(kind) === it)),
      finalizers: before.finalizers.filter((it) => it !== finalizer && !formerFinalizers.includes(it)),
    };
    const former = spec.formerly?.owns ?? [];
    const inUse = owns.filter((kind) => !former.includes(kind) || controller.mayHaveChildren(kind));
    const now = {
      ...before,
      owns: sorted([...left.owns, ...inUse.map(nameOf)]),
      finalizers: sorted([...left.finalizers, ...(finalizer ? [finalizer] : [])]),
      namespaces: reach && before.namespaces && sorted([...before.namespaces, ...reach]),
    };
    result.record.set(identity, inWords(now) ? now : undefined);
    result.clearing ||= inUse.some((kind) => former.includes(kind));
    if (inWords(left))
      report(
        identity,
        `${name} no longer looks after ${inWords(left)}`,
        'List them in its `formerly.owns` and `formerly.finalizers`',
      );
    const unwatched = namespacesLeft(before, reach);
    if (unwatched)
      report(
        identity,
        `${name} no longer watches ${unwatched}, where nothing looks after ${inWords(before)}`,
        'Widen --watch-namespaces or its `for` again until its objects there are deleted',
      );
  }
  for (const [identity, footprint] of recorded) {
    if (result.record.has(identity)) continue;
    report(
      identity,
      `this replica has no controller ${identity}, so nothing looks after ${inWords(footprint)}`,
      `If it was renamed, give it \`formerly: { name: '${identity}' }\``,
    );
  }
  return result;
}

function recordIn(lease: Lease | undefined): Map<string, Footprint> {
  const entries = Object.entries(lease?.metadata.annotations ?? {}).filter(([key]) => key.startsWith(PREFIX));
  return new Map(entries.map(([key, text]) => [key.slice(PREFIX.length), footprintSchema.parse(JSON.parse(text))]));
}

interface Needs {
  client: Pick<KubeClient, 'get' | 'patch' | 'request'>;
  group: string;
  namespace: string;
  watchNamespaces: readonly string[];
  running: readonly Running[];
  log: Logger;
}

export class Footprints {
  /** What is left behind, and what to do about it. */
  stranded: readonly string[] = [];
  private timer: NodeJS.Timeout | undefined;
  private stopped = false;
  private warned = false;

  constructor(private readonly needs: Needs) {}

  /** Call once the cache is warm. It never rejects. */
  async keep(): Promise<void> {
    let again = REVIEW_MS;
    try {
      if (!(await this.update())) return;
    } catch (error) {
      // Replicas that start together each write the same.
      if (hasCode(error, 409)) again = 100;
      else if (!this.warned && !this.stopped)
        this.needs.log.warn(`cannot keep the Lease ${this.name}: ${messageOf(error)}`);
      this.warned ||= again === REVIEW_MS;
    }
    if (!this.stopped) this.timer = setTimeout(() => void this.keep(), again).unref();
  }

  stop(): void {
    this.stopped = true;
    clearTimeout(this.timer);
  }

  private get name(): string {
    return `${this.needs.group}-controllers`;
  }

  /** Whether to look again. */
  private async update(): Promise<boolean> {
    const { client, group, namespace, log } = this.needs;
    const ref = { namespace, name: this.name };
    const lease = await client.get(Lease, ref);
    const forget = (identity: string): string =>
      `kubectl -n ${namespace} annotate lease ${ref.name} ${PREFIX}${identity}-`;
    const { record, stranded, clearing } = review(recordIn(lease), this.needs, forget);
    for (const problem of stranded) if (!this.stranded.includes(problem)) log.error(problem);
    this.stranded = stranded;
    const changes = [...record]
      .map(([identity, footprint]) => [PREFIX + identity, footprint ? JSON.stringify(footprint) : null] as const)
      .filter(([key, text]) => (lease?.metadata.annotations?.[key] ?? null) !== text);
    const annotations = Object.fromEntries(changes);
    if (changes.length && lease) {
      const body = { metadata: { annotations, resourceVersion: lease.metadata.resourceVersion } };
      await client.patch(Lease, ref, body);
    } else if (changes.length) {
      const labels = { [GROUP_LABEL]: group, [ROLE_LABEL]: 'controllers' };
      await client.request({
        method: 'POST',
        path: collectionPath(Lease, namespace),
        body: { metadata: { ...ref, labels, annotations } },
      });
    }
    return stranded.length > 0 || clearing;
  }
}
