import pMap from 'p-map';
import {
  type Context,
  defineController,
  Namespace,
  type ObjectRef,
  type Reader,
  Secret,
  TerminalError,
} from '../../index.js';
import { consumerKinds, restartConsumers, withRevisions } from './consumers.js';
import { SyncSecretDefinition } from './definition.js';

export { SyncSecretDefinition };

/** Keeps the status small, however many namespaces there are. */
const LISTED = 50;

async function targetsOf(
  { spec }: SyncSecretDefinition,
  ctx: Reader<typeof Namespace>,
): Promise<Record<'found' | 'missing', string[]>> {
  const namespaces: Namespace[] = [];
  const missing: string[] = [];
  for (const [index, { namespace, namespaceSelector: selector }] of spec.targets.entries()) {
    if (selector?.matchLabels ?? selector?.matchExpressions)
      namespaces.push(...(await ctx.list(Namespace, { selector })));
    else if (namespace?.name) {
      const named = await ctx.get(Namespace, namespace);
      if (named) namespaces.push(named);
      else missing.push(namespace.name);
    } else throw new TerminalError(`spec.targets[${index}] needs a namespace or a namespaceSelector`);
  }
  const names = namespaces.filter(({ metadata }) => !metadata.deletionTimestamp).map(({ metadata }) => metadata.name);
  return { found: [...new Set(names)].filter((name) => name !== spec.source.namespace), missing };
}

/** Deletes every copy but the `wanted` ones. One that cannot be deleted holds up no other. */
async function revoke(
  wanted: ObjectRef[],
  ctx: Pick<Context<never, never, typeof Secret>, 'children' | 'delete'>,
): Promise<void> {
  const keyOf = ({ namespace, name }: ObjectRef): string => `${namespace}/${name}`;
  const keys = new Set(wanted.map(keyOf));
  const unwanted = (await ctx.children(Secret)).filter(({ metadata }) => !keys.has(keyOf(metadata)));
  await pMap(unwanted, (copy) => ctx.delete(copy), { concurrency: 16, stopOnError: false }).catch(
    ({ errors }: AggregateError) => Promise.reject(errors[0]),
  );
}

/**
 * The controller `secret-sync`. It copies one Secret into the namespaces that a SyncSecretDefinition names, and keeps
 * the copies up to date. It has no options.
 *
 * @example
 * ```ts
 * import { startReplica } from 'kube-troupe';
 * import secretSync from 'kube-troupe/secret-sync';
 *
 * await startReplica({ controllers: [secretSync] });
 * ```
 * @category Controllers
 */
export const secretSync = defineController({
  name: 'secret-sync',
  for: SyncSecretDefinition,
  reads: [Secret, Namespace.select({ fields: [] }), ...consumerKinds],
  owns: [Secret],
  restarts: true,
  effects: 'kubernetes',
  async sync(definition, ctx) {
    const { paused, source: from } = definition.spec;
    if (paused) return ctx.wait('Paused', 'spec.paused is set');
    const { found, missing } = await targetsOf(definition, ctx);
    ctx.setStatus({ targets: found.length, missingNamespaces: missing.slice(0, LISTED) });

    const source = await ctx.get(Secret, from);
    if (!source) {
      ctx.setStatus({ copies: 0, clashes: [] });
      return ctx.wait('SourceMissing', `Secret ${from.namespace}/${from.name} does not exist`, { prune: true });
    }
    // The source may once have been a copy.
    ctx.keep(Secret, from);

    const { apiVersion, kind, type, data, immutable } = source;
    const copies = found.map((namespace) => ({
      apiVersion,
      kind,
      metadata: { name: from.name, namespace },
      type,
      data,
      immutable,
    }));
    const revised = await withRevisions(copies, source, definition, ctx);
    const { applied, clashes, failures } = await ctx.applyAll(revised, { exclusive: ['data'], replace: true });
    await restartConsumers(applied, ctx);
    ctx.setStatus({ copies: applied.length, clashes: clashes.slice(0, LISTED).map(({ namespace }) => namespace!) });
    // Pruning stops at any failure, but a namespace must lose its copy whatever happens in another.
    if (clashes.length || failures.length) await revoke([from, ...copies.map(({ metadata }) => metadata)], ctx);
    return ctx.prune();
  },
});

export default secretSync;
