/** A generated password is another in each play, so it cannot be compared. Where it stands can be. */
import { isMap, own } from '../../../api/shapes/shape.js';
import { formatJson } from '../../../kube/objects/json.js';
import { isSecret } from '../../../telemetry/redact.js';
import { type ClusterState, type Item, titleOfItem } from '../state/state.js';
import type { Violation } from './violation.js';

/** A shorter text may stand somewhere by chance. */
const MIN_LENGTH = 8;

function secretsIn(item: Item | undefined): Map<string, string> {
  const data = item && isSecret(item.object) && own(item.object, 'data');
  const entries = Object.entries(isMap(data) ? data : {});
  return new Map(entries.map(([key, value]) => [key, Buffer.from(String(value), 'base64').toString()]));
}

function holds(item: Item, value: string): boolean {
  return [...secretsIn(item).values(), formatJson(item.object)].some((text) => text.includes(value));
}

/** A value of a Secret that was made once stands in a second object in `expected`, and not in `found`. */
export function staleSecretCopy(found: ClusterState, expected: ClusterState): Violation | undefined {
  const twinOf = ({ id }: Item): Item | undefined => found.items.find((it) => it.id === id);
  for (const source of expected.items.filter(({ isMadeOnce }) => isMadeOnce)) {
    for (const [key, value] of secretsIn(source)) {
      const now = secretsIn(twinOf(source)).get(key);
      if (now === undefined || value.length < MIN_LENGTH) continue;
      const copy = expected.items.find((it) => holds(it, value) && twinOf(it) && !holds(twinOf(it)!, now));
      if (!copy) continue;
      return {
        problem: `${titleOfItem(copy)} does not hold data.${key} of ${titleOfItem(source)}, as it does undisturbed`,
        cause: 'A second try makes another value, and the stored one stays. Use the value that ctx.ensure returns.',
        key: `link ${key}`,
      };
    }
  }
  return undefined;
}
