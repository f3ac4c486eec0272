/** What two objects of one kind may share, and what they may not. */
import { own } from '../../../api/shapes/shape.js';
import type { KubeObject, LabelSelector } from '../../../api/types.js';
import { formatJson } from '../../../kube/objects/json.js';
import { formatSelector, matches } from '../../../kube/objects/selector.js';
import { type Outcome, readinessIn } from '../play/outcome.js';
import type { Player } from '../play/player.js';
import { textsOfBody, valueAt } from '../scenarios/edits.js';
import { alone, type Scenario, type Step } from '../scenarios/scenario.js';
import { childrenOf, type Readiness, titleOfItem, withoutCluster } from '../state/state.js';
import type { Violation } from './violation.js';

/** Whether the two specs themselves ask for one child. The user can then mend the clash, and is told of it. */
export async function clashIn(player: Player, scenario: Scenario, { message }: Readiness): Promise<boolean> {
  const contested = /^(\S+ (\S+)) exists and/.exec(withoutCluster(message));
  const first = alone(scenario, scenario.subject);
  const { wished } = await player.play(first);

  for (const [path] of textsOfBody(wished).filter(([, text]) => text && contested?.[2]!.includes(text))) {
    const vary = (step: Step): Step =>
      step.do === 'create' && step.object === first.subject
        ? { ...step, edits: [...(step.edits ?? []), { path, vary: true }] }
        : step;
    const { end, unplayable } = await player.play({ ...first, steps: first.steps.map(vary) });
    const isReady = readinessIn({ end }, first)?.state === 'ready';
    if (unplayable || !isReady || !end.items.some(({ object }) => titleOfItem({ object }) === contested![1]))
      return true;
  }
  return false;
}

function podSelectorOf(object: KubeObject): LabelSelector | undefined {
  const selector = own(own(object, 'spec'), 'selector') as Record<string, string> | undefined;
  if (object.apiVersion === 'v1' && object.kind === 'Service') return selector && { matchLabels: selector };
  return /^(apps|policy)\/v1$/.test(object.apiVersion) ? selector : undefined;
}

/** One object's Service or workload selects the other's Pods, by labels that no user chose. */
export function overlapIn(scenario: Scenario, { end, wished }: Outcome): Violation | undefined {
  const [ours, theirs] = [scenario.subject, scenario.second!].map((subject) =>
    childrenOf(end, { ...scenario, subject }),
  );
  const chosen = formatJson({ ...wished, metadata: { labels: wished?.metadata.labels } });
  for (const { object, cluster } of ours!) {
    const selector = podSelectorOf(object);
    const labels = Object.entries(selector?.matchLabels ?? {});
    if (!labels.length || labels.some(([key, value]) => chosen.includes(`${formatJson(key)}:${formatJson(value)}`)))
      continue;
    const isSelected = (other: KubeObject): boolean => {
      const podLabels = valueAt(other, ['spec', 'template', 'metadata', 'labels']) as
        Record<string, string> | undefined;
      return other.metadata.namespace === object.metadata.namespace && matches(selector, podLabels);
    };
    const other = theirs!.find((it) => it.cluster === cluster && isSelected(it.object));
    if (!other) continue;
    return {
      problem: `${titleOfItem({ object, cluster })} selects ${formatSelector(selector)}, and so the Pods of ${titleOfItem(other)} too`,
      cause: "The labels are the same for every object. Add one that holds the object's name, through legalName().",
      key: 'overlap',
    };
  }
  return undefined;
}
