/** All that is known of a scenario once it has been played. */
import type { KubeObject, Manifest } from '../../../api/types.js';
import { rawChartOf, type Stored, storedOf } from '../../../chart/stored.js';
import { same } from '../../../kube/objects/compare.js';
import { placed, titleOf } from '../../../kube/objects/paths.js';
import { isSecret, Redactor } from '../../../telemetry/redact.js';
import type { Violation } from '../laws/violation.js';
import type { Scenario } from '../scenarios/scenario.js';
import { idOf } from '../state/read.js';
import { actorKey, type ClusterState, type Readiness, titleOfActor, titleOfItem } from '../state/state.js';
import type { Testbed } from '../testbed/testbed.js';
import type { SeenRequest } from '../testbed/traffic.js';

/** An object that was made once, and that another play is to find there already. */
export interface Fixture {
  id: string;
  name: string;
  cluster: string | undefined;
  body: Manifest;
  /** `ctx.keep` named it, and nothing makes it. */
  isKept: boolean;
  /** It was made once, and would not be made again: `ctx.create` made it, or `ctx.keep` has named it since. */
  isAlsoKept: boolean;
}

export interface Outcome {
  /** A sentence for each step that was begun. */
  story: string[];
  /** Why the scenario cannot happen, if it cannot. */
  unplayable?: string;
  violation?: Violation;
  end: ClusterState;
  /** The requests of each step. */
  requests: SeenRequest[][];
  fixtures: Fixture[];
  /** The ids of the user's objects that the user has deleted. */
  removed: Set<string>;
  /** The ids of all that anyone has deleted at any time. */
  deleted: Set<string>;
  /** The images that did not start in the end. */
  failing: string[];
  /** The subject as it was sent when it was last not stalled. */
  lastTaken: Manifest | undefined;
  /** The subject as it was sent last. */
  wished: Manifest | undefined;
  /** For each step: whether a timer that changes something was about to fire after it. */
  nearTimers: boolean[];
  /** Every state that the subject's kind has had stored. */
  states: Set<string>;
  /** What could happen next by itself. */
  next: { workloads: boolean; timer: boolean };
  /** Knows every secret value of the play. */
  redactor: Redactor;
}

export function readinessIn({ end }: Pick<Outcome, 'end'>, { controller, subject }: Scenario): Readiness | undefined {
  return end.readiness.get(actorKey(controller, subject));
}

export function storedIn({ end }: Outcome, { subject }: Scenario): Stored | undefined {
  return storedOf(end.items.find((item) => titleOfItem(item) === subject)?.object);
}

/** The member clusters in which the replica has asked for an object. */
export function clustersUsedIn({ requests }: Outcome): string[] {
  return [...new Set(requests.flat().flatMap(({ cluster }) => cluster ?? []))].sort();
}

/** Whether it was played to its end, and nothing was wrong with it on the way. */
export const isWhole = ({ unplayable, violation }: Outcome): boolean => !unplayable && !violation;

/** `noted` is what has to be taken down while it is played. */
export function outcomeOf(
  testbed: Pick<Testbed, 'lastState' | 'clusters' | 'traffic' | 'replica' | 'user' | 'workloads'>,
  subject: string,
  noted: Pick<Outcome, 'story' | 'requests' | 'lastTaken' | 'nearTimers'>,
): Outcome {
  const end = testbed.lastState;
  const { history } = testbed.clusters;
  const stored = history.flatMap(({ after }) => after ?? []);
  const redactor = new Redactor(stored.flatMap(({ metadata }) => [metadata.name, metadata.namespace]));
  for (const object of stored) if (isSecret(object)) redactor.noteSecret(object);
  const fixtures = end.items.flatMap(({ id, object, cluster, isMadeOnce }): Fixture[] => {
    const { name, uid } = object.metadata;
    const { body, isCreated } = testbed.traffic.made.get(uid) ?? {};
    const isNamed = testbed.replica.spy.kept.has(placed(titleOf(object, { name }), cluster));
    const [isKept, isAlsoKept] = [!isMadeOnce && isNamed, isMadeOnce && (isNamed || isCreated!)];
    return body && (isMadeOnce || isKept)
      ? [{ id, name, cluster, body: { ...body, apiVersion: object.apiVersion, kind: object.kind }, isKept, isAlsoKept }]
      : [];
  });
  const charted = stored.filter(
    (object, at) => rawChartOf(object) && !same(rawChartOf(object), rawChartOf(stored[at - 1])),
  );
  const statesOf = (object: KubeObject): string[] => {
    const { state = '', transitions = [] } = storedOf(object) ?? {};
    return [state, ...transitions.map((it) => it.state)];
  };
  return {
    ...noted,
    end,
    fixtures,
    removed: testbed.user.removed,
    failing: [...testbed.workloads.failing],
    deleted: new Set(history.flatMap(({ before, after, cluster }) => (before && !after ? idOf(before, cluster) : []))),
    wished: testbed.user.wishes.get(subject)?.sent,
    states: new Set(charted.flatMap(statesOf)),
    next: {
      workloads: testbed.workloads.starting,
      timer: testbed.replica.nextAlarm((actor) => titleOfActor(actor) === subject) < Infinity,
    },
    redactor,
  };
}
