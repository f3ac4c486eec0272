import type { Blueprint } from '../../../actors/definition/blueprint.js';
import type { ObjectActor } from '../../../actors/object/actor.js';
import { ANCHOR_ANNOTATION } from '../../../actors/run/children/orphaning.js';
import { OWNER_LABEL } from '../../../api/identity.js';
import type { KubeObject, Manifest } from '../../../api/types.js';
import { kindId } from '../../../kube/cache/cache.js';
import { managersOf } from '../../../kube/objects/field-sets.js';
import { formatJson, parseJson } from '../../../kube/objects/json.js';
import { namedBy } from '../../../kube/objects/manifest-fields.js';
import { isCreator } from '../../../kube/objects/outline.js';
import { keyOf, placed, titleOf } from '../../../kube/objects/paths.js';
import type { ModelServices } from '../../outside/model.js';
import type { World } from '../../simulation/world.js';
import type { Clusters, Located } from '../testbed/clusters.js';
import type { ReplicaRunner } from '../testbed/replica.js';
import { thingsAsObjects } from '../testbed/services.js';
import type { Traffic } from '../testbed/traffic.js';
import { PLAYED_ANNOTATION } from '../testbed/workloads.js';
import { actorKey, type ClusterState, type Item, readinessOf, titleOfActor } from './state.js';

interface Needs {
  world: Pick<World, 'actors'>;
  clusters: Pick<Clusters, 'everything'>;
  blueprints: readonly Blueprint[];
  replica: Pick<ReplicaRunner, 'spy' | 'standIns'>;
  traffic: Pick<Traffic, 'made' | 'refusals'>;
  services: ModelServices;
}

/** The kind of the item that holds what a stand-in's `observe` gives. */
export const OUTSIDE = 'Outside';

const keyOfActor = (actor: ObjectActor): string => actorKey(actor.host.blueprint.name, titleOfActor(actor));
export const idOf = (
  object: Pick<KubeObject, 'apiVersion' | 'kind'> & { metadata: { name: string; namespace?: string } },
  cluster?: string,
): string => placed(`${kindId(object)} ${keyOf(object.metadata)}`, cluster);

/** Events, anchors and the Pods of workloads are nothing that a controller has asked for. */
export function counts({ kind, metadata: { annotations = {} } }: KubeObject): boolean {
  return kind !== 'Event' && !(ANCHOR_ANNOTATION in annotations) && !(PLAYED_ANNOTATION in annotations);
}

function outsideItems({ blueprints, replica }: Needs): Item[] {
  return blueprints.flatMap(({ name, spec: { check } }) => {
    if (!check?.observe) return [];
    const standIn = replica.standIns.get(name);
    const holds = parseJson(formatJson((standIn && check.observe(standIn.value)) ?? null));
    const managedFields = [{ manager: `troupe/${name}`, fieldsV1: { 'f:holds': {} } }];
    const object = { apiVersion: 'v1', kind: OUTSIDE, metadata: { name, managedFields }, holds } as never;
    return { id: idOf(object), object, isGiven: false, isMadeOnce: false, isOutside: true, actors: [] };
  });
}

/** A create takes the server's defaults for its own, and the controller is not to be judged by those. */
function withoutClaimedDefaults(object: KubeObject, sent: Manifest): KubeObject {
  const managedFields = managersOf(object).map((it) =>
    isCreator(it.manager) ? { ...it, fieldsV1: namedBy(sent, it.fieldsV1) } : it,
  );
  return { ...object, metadata: { ...object.metadata, ...{ managedFields } } };
}

/** How things stand now. */
export function readState(needs: Needs): ClusterState {
  const { world, replica, traffic } = needs;
  const actors = world.actors();
  const itemOf = ({ object, cluster }: Located): Item => {
    const { name, uid, labels, ownerReferences = [] } = object.metadata;
    const made = traffic.made.get(uid);
    const uids = [uid, ...ownerReferences.map((it) => it.uid)];
    const answering = actors.filter((it) => uids.includes(it.uid) || it.ownerId === labels?.[OWNER_LABEL]);
    const isMadeOnce = Boolean(
      made && (made.isCreated || replica.spy.ensured.has(placed(titleOf(object, { name }), cluster))),
    );
    return {
      id: idOf(object, cluster),
      object: made ? withoutClaimedDefaults(object, made.body) : object,
      cluster,
      isGiven: !made,
      isMadeOnce,
      isOutside: false,
      actors: answering.map(keyOfActor),
    };
  };
  const things = thingsAsObjects(needs.services, actors).map(({ object, owners }): Item => ({
    id: idOf(object),
    object,
    isGiven: false,
    isMadeOnce: false,
    isOutside: true,
    actors: owners.map(keyOfActor),
  }));
  return {
    items: [
      ...needs.clusters
        .everything()
        .filter(({ object }) => counts(object))
        .map(itemOf),
      ...things,
      ...outsideItems(needs),
    ],
    readiness: new Map(actors.map((actor) => [keyOfActor(actor), readinessOf(actor, traffic.refusals)])),
  };
}
