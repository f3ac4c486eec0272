import type { KubeObject } from '../../../api/types.js';
import { ChartFault } from '../../../chart/fault.js';
import type { Stored } from '../../../chart/stored.js';
import { formatJson, textsIn } from '../../../kube/objects/json.js';
import type { Redactor } from '../../../telemetry/redact.js';

/** Text that the object already shows is no secret, though a Secret may hold the same, such as a user's name. */
export function refuseSecrets(stored: Stored, object: KubeObject, redactor: Redactor): void {
  const isSecret = (text: string): boolean =>
    redactor.text(text) !== text && !formatJson(object).includes(JSON.stringify(text).slice(1, -1));
  const parts: [string, unknown][] = [
    ...Object.entries(stored.context).map(([key, value]): [string, unknown] => [`${key} in the context`, [key, value]]),
    ...(stored.steps ?? []).map(({ name, input }): [string, unknown] => [`the input of the step ${name}`, input]),
    ...(stored.timers ?? []).map(({ event }): [string, unknown] => [`the event ${event?.type}`, event]),
  ];
  const [where] = parts.find(([, value]) => textsIn(value).some(isSecret)) ?? [];
  if (!where) return;
  const message = `${where} holds a secret value, which must not be stored in the status; keep the Secret's name instead`;
  throw new ChartFault('InvalidContext', redactor.text(message));
}
