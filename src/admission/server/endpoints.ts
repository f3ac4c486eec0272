import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../api/errors.js';
import { EndpointSlice } from '../../api/kinds.js';
import type { Logger } from '../../api/types.js';
import type { KubeClient } from '../../kube/client/client.js';
import { type Site, webhooksName } from '../names.js';

const POLL_MS = 250;

export function podName(): string {
  return process.env.POD_NAME ?? hostname();
}

/** Resolves when the Service no longer leads to this Pod. */
export async function untilDropped(client: KubeClient, site: Site, log: Logger, signal: AbortSignal): Promise<void> {
  const pod = podName();
  const request = {
    namespace: site.namespace,
    labelSelector: `kubernetes.io/service-name=${webhooksName(site)}`,
    signal,
  };
  try {
    for (; ; await sleep(POLL_MS, undefined, { signal })) {
      const endpoints = (await client.list(EndpointSlice, request)).items.flatMap((slice) => slice.endpoints ?? []);
      if (!endpoints.some(({ targetRef, conditions }) => targetRef?.name === pod && conditions?.ready !== false))
        return;
    }
  } catch (error) {
    log.warn(
      `the Service may still lead here: ${signal.aborted ? 'its endpoints have not changed' : messageOf(error)}`,
    );
  }
}
