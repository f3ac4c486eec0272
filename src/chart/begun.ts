/** Backups drop the status and keep the annotations, so an annotation says that a chart has begun. */
import type { KubeObject } from '../api/types.js';
import { ChartFault } from './fault.js';

export const BEGUN_ANNOTATION = 'troupe.dev/chart-begun';

/** It names the object, so that a copy, or a child that was given its annotations, starts a chart of its own. */
export function begunValue({ kind, metadata: { namespace, name } }: KubeObject): string {
  return [kind, namespace, name].filter(Boolean).join('/');
}

export function hasBegun(object: KubeObject): boolean {
  return object.metadata.annotations?.[BEGUN_ANNOTATION] === begunValue(object);
}

/** For an object that has no stored state. */
export function lostMessage({ apiVersion, kind, metadata: { namespace, name } }: KubeObject): string {
  const target = `${namespace ? `-n ${namespace} ` : ''}${kind.toLowerCase()}.${apiVersion.split('/')[0]} ${name}`;
  const restart = `kubectl annotate ${target} ${BEGUN_ANNOTATION}-`;
  return (
    'the chart has begun, and status.chart is missing, as after a restore from a backup. Put the status back, ' +
    `or restart the chart from its initial state with the present spec: ${restart}`
  );
}

export function refuseIfLost(object: KubeObject): void {
  if (hasBegun(object)) throw new ChartFault('ChartStateLost', lostMessage(object));
}
