import type { Token, TokenOptions } from '../../../api/context.js';
import { hasCode, Stale } from '../../../api/errors.js';
import { isBuiltInGroup } from '../../../api/kind.js';
import { ServiceAccount } from '../../../api/kinds.js';
import { keyCheck } from '../../../api/known-keys.js';
import { checkSendable } from '../../../api/sendable.js';
import type { Subresource } from '../../../api/subresource.js';
import type { KubeObject, ObjectRef } from '../../../api/types.js';
import { isAbsent } from '../../../kube/client/client.js';
import { titleOf } from '../../../kube/objects/paths.js';
import type { Blueprint } from '../../definition/blueprint.js';
import { declaredSubresource } from '../../definition/subresources.js';
import type { Origin } from '../../definition/origin.js';
import type { Edits } from './edits.js';
import type { Found, ClusterReader, Writer } from '../../ports.js';
import { Blocked } from '../../verdict.js';

interface Needs {
  blueprint: Pick<Blueprint, 'name' | 'subresources'>;
  /** That of the run's object. */
  namespace: string | undefined;
  origin: Pick<Origin, 'redactor'>;
  edits: Pick<Edits, 'latest' | 'note' | 'effectOf'>;
  reader: Pick<ClusterReader, 'poll'>;
  writer: Pick<Writer, 'call'>;
}

interface Scale {
  metadata: { resourceVersion: string };
  spec?: { replicas?: number };
}

const checkToken = keyCheck<TokenOptions>({ audiences: true, expirationSeconds: true });

/** One call's use of subresources. */
export class Subresources {
  constructor(private readonly needs: Needs) {}

  async scale(given: KubeObject, replicas: number): Promise<void> {
    const { blueprint, edits, writer } = this.needs;
    if (!Number.isInteger(replicas) || replicas < 0)
      throw new RangeError(`ctx.scale needs a count, not ${String(replicas)}`);
    const patch = declaredSubresource(blueprint, given, { name: 'scale', verb: 'patch' }, 'scales');
    const object = edits.latest(given);
    // Only a CRD may keep the count somewhere else, and the cache may not hold that field.
    const cached = isBuiltInGroup(patch.kind.group) ? (object as Scale).spec?.replicas : undefined;
    const present = cached ?? ((await writer.call({ ...patch, verb: 'get' }, object, {})) as Scale).spec?.replicas ?? 0;
    if (present === replicas) return;
    const { metadata } = (await writer.call(patch, object, { spec: { replicas } })) as Scale;
    const spec = cached === undefined ? {} : { spec: { ...(object as Scale).spec, replicas } };
    edits.note({ ...object, ...spec, metadata: { ...object.metadata, resourceVersion: metadata.resourceVersion } });
  }

  async evict(pod: KubeObject): Promise<void> {
    const { blueprint, reader, writer } = this.needs;
    const eviction = declaredSubresource(blueprint, pod, { name: 'eviction', verb: 'create' }, 'evicts: true');
    const { name, namespace, uid, deletionTimestamp } = pod.metadata;
    if (deletionTimestamp) return;
    const body = {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      metadata: { name, namespace },
      deleteOptions: { preconditions: { uid } },
    };
    try {
      await writer.call(eviction, pod, body, { destroys: true });
    } catch (error) {
      if (isAbsent(error)) return;
      const title = titleOf(pod, pod.metadata);
      if (hasCode(error, 409)) throw new Stale(`${title} was replaced before it could be evicted`, { cause: error });
      const budget = hasCode(error, 429) && error.causes.find(({ reason }) => reason === 'DisruptionBudget');
      if (!budget) throw error;
      // The run has not read the budget, so nothing would report its change.
      reader.poll();
      throw new Blocked(`${title} cannot be evicted yet: ${budget.message}`, { reason: 'DisruptionBudget' });
    }
  }

  async patchStatus(given: KubeObject, status: object): Promise<Found> {
    const { blueprint, edits, writer } = this.needs;
    const patch = declaredSubresource(blueprint, given, { name: 'status', verb: 'patch' }, 'statuses');
    checkSendable(status, 'ctx.patchStatus');
    const object = edits.latest(given);
    if (edits.effectOf(patch.kind, object, { status }) === 'none') return { kind: patch.kind, object };
    return {
      kind: patch.kind,
      object: edits.note((await writer.call(patch, object, { status }, { tryFirst: true })) as KubeObject),
    };
  }

  async token(account: ObjectRef, options: TokenOptions = {}): Promise<Token> {
    checkToken(options, 'ctx.token');
    const { blueprint, namespace, origin, writer } = this.needs;
    const request = declaredSubresource(blueprint, ServiceAccount, { name: 'token', verb: 'create' }, 'tokens');
    const metadata = {
      name: account.name,
      namespace: account.namespace ?? request.kind.selection.namespace ?? namespace,
    };
    const reply = await writer.call(request, { metadata } as KubeObject, { spec: options });
    const { token, expirationTimestamp } = (reply as { status: { token: string; expirationTimestamp: string } }).status;
    origin.redactor.noteValue(token);
    return { token, expiresAt: expirationTimestamp };
  }

  call(subresource: Subresource, object: KubeObject, body: object = {}): Promise<unknown> {
    const { blueprint, edits, writer } = this.needs;
    checkSendable(body, 'ctx.call');
    return writer.call(declaredSubresource(blueprint, object, subresource, 'subresources'), edits.latest(object), body);
  }
}
