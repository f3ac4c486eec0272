/** The author's own invariants. */
import type { Blueprint } from '../../../actors/definition/blueprint.js';
import type { Moment } from '../../../api/checks.js';
import { messageOf } from '../../../api/errors.js';
import type { Kind } from '../../../api/kind.js';
import { parsedForm } from '../../../api/resources/parsed.js';
import type { KubeObject } from '../../../api/types.js';
import { storedOf } from '../../../chart/stored.js';
import { frozen } from '../../../kube/cache/entry.js';
import { titleOf } from '../../../kube/objects/paths.js';
import { getterOf, type Storage } from '../../memory/storage.js';
import type { Violation } from './violation.js';

type Anything = Moment<KubeObject, unknown>;

/** The first that does not hold now, for any of the controller's objects. */
export function brokenInvariant(
  { for: kind, spec }: Blueprint,
  storage: Pick<Storage, 'get' | 'list'>,
  { sent, setup }: Pick<Anything, 'sent' | 'setup'>,
): Violation | undefined {
  const shown = (its: Kind, object: KubeObject): never => frozen(parsedForm(its, object)) as never;
  for (const object of spec.check?.invariants ? storage.list(kind) : []) {
    const { namespace: home, uid } = object.metadata;
    const moment: Anything = {
      get(its, ref) {
        const found = getterOf(storage, home)(its, ref);
        return found && shown(its, found);
      },
      list: (its) => storage.list(its).map((it) => shown(its, it)),
      chart: storedOf(object),
      sent: sent
        .filter((it) => it.object.metadata.uid === uid)
        .map((it) => ({ ...it, object: shown(kind, it.object) })),
      setup,
    };
    for (const [name, holds] of Object.entries(spec.check!.invariants!)) {
      let why = '';
      try {
        if (holds(shown(kind, object), moment) !== false) continue;
      } catch (error) {
        why = `: ${messageOf(error)}`;
      }
      const problem = `"${name}" does not hold for ${titleOf(kind, object.metadata)}${why}`;
      return { law: 'invariant', problem, cause: 'It held until the last write of the last step.', key: name };
    }
  }
  return undefined;
}
