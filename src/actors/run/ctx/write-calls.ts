/** The writes of `ctx`, which each member cluster has too. */
import type { WriteMethod } from '../../../api/clusters.js';
import type { Context, PatchOptions } from '../../../api/context.js';
import type { Kind } from '../../../api/kind.js';
import { checkRef } from '../../../api/known-keys.js';
import { schemaFailure } from '../../../api/resources/parsed.js';
import type { KubeObject, ObjectRef } from '../../../api/types.js';
import { type Blueprint, writableKind } from '../../definition/blueprint.js';
import type { Origin } from '../../definition/origin.js';
import type { ClusterReader, Found, Writer } from '../../ports.js';
import type { Children } from '../children/children.js';
import { Edits } from './edits.js';
import { noteCluster } from './provenance.js';
import type { Call } from './read-context.js';
import type { Scope } from './scope.js';
import { Subresources } from './subresources.js';

/** What one call of a controller has in one cluster. */
export interface Site {
  blueprint: Blueprint;
  reader: ClusterReader;
  children: Children;
  edits: Edits;
  subresources: Subresources;
}

interface SiteNeeds extends Pick<Site, 'blueprint' | 'reader' | 'children'> {
  writer: Writer;
  origin: Origin;
  /** That of the run's object. */
  namespace: string | undefined;
}

export function siteOf({ blueprint, reader, children, writer, origin, namespace }: SiteNeeds): Site {
  const edits = new Edits({ blueprint, reader, writer, namespace, children });
  const subresources = new Subresources({ blueprint, namespace, origin, edits, reader, writer });
  return { blueprint, reader, children, edits, subresources };
}

/** Checks the arguments of `keep`, and gives those of `Children.keep`. */
export function keptChild(blueprint: Blueprint, kind: Kind, ref: ObjectRef): [Kind, ObjectRef] {
  const declared = writableKind(blueprint, kind, 'owns');
  if (typeof ref?.name !== 'string')
    throw new TypeError('ctx.keep needs a kind and `{ name }`, such as the metadata of a child');
  checkRef(ref, kind.kind);
  return [declared, { name: ref.name, namespace: ref.namespace || kind.selection?.namespace }];
}

export function writeCalls(
  call: Call<Site>,
  scope: Scope,
  ownerId: string,
  cluster?: string,
): Pick<Context<Kind, Kind, Kind, Kind>, Exclude<WriteMethod, 'keep'>> {
  const handOut = ({ kind, object }: Found): KubeObject => noteCluster(scope.handOut(kind, object), cluster);
  return {
    apply: (child, options) => call('apply', ({ children }) => children.apply(child, options).then(handOut)),
    applyAll: (all, options) =>
      call('applyAll', async ({ children }) => {
        const result = await children.applyAll(all, options);
        return { ...result, applied: result.applied.map(handOut) };
      }),
    ensure: (child) =>
      call('ensure', async ({ children }) => {
        const found = await children.ensure(child);
        const object = handOut(found);
        const failure = schemaFailure(found.kind, found.object);
        if (failure) throw failure;
        return object;
      }),
    children: (kind) =>
      call('children', async ({ blueprint, children }) => {
        writableKind(blueprint, kind, 'owns');
        return (await children.list(kind)).map(handOut);
      }),
    create: (object) => call('create', ({ edits }) => edits.create(object).then(handOut)),
    patch: (object: KubeObject, changes: object, options?: PatchOptions) =>
      call<never>('patch', ({ edits }) => edits.patch(object, changes, options).then(handOut)),
    applyFields: (object, fields) =>
      call('applyFields', ({ edits }) => edits.applyFields(object, fields, ownerId).then(handOut)),
    patchStatus: (object, status) =>
      call('patchStatus', ({ subresources }) => subresources.patchStatus(object, status as object).then(handOut)),
    scale: (object, replicas) => call('scale', ({ subresources }) => subresources.scale(object, replicas)),
    evict: (pod) => call('evict', ({ subresources }) => subresources.evict(pod)),
    token: (account, options) => call('token', ({ subresources }) => subresources.token(account, options)),
    call: (subresource, object, body) =>
      call('call', ({ subresources, reader }) => {
        const reply = subresources.call(subresource, object, body as object);
        return subresource.verb === 'get'
          ? reply.catch((error: unknown) => Promise.reject(reader.failed(error)))
          : reply;
      }),
    delete: (object) => call('delete', ({ edits }) => edits.delete(object)),
  };
}
