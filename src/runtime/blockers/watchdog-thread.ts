/** Runs in a worker thread, since a blocked main thread can name nobody, and may never come back. */
import { createWriteStream } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import type { Target } from '../../kube/config/target.js';
import type { LogFormat, LogLevel } from '../../telemetry/log.js';
import { Pulse, type Suspect, suspectIn } from './pulse.js';

export interface WatchdogData {
  memory: SharedArrayBuffer;
  group: string;
  namespace: string;
  target: Target;
  logLevel: LogLevel | undefined;
  logFormat: LogFormat;
}

type Accuse = (suspect: Suspect) => Promise<void>;

const LOOK_MS = 200;
/**
 * In looks that found no new heartbeat. They are counted and not timed, since a frozen process stops this thread too.
 * The others evict a silent member after two seconds at the earliest, and its strike must be stored before that.
 */
const PREPARE_AFTER = 2;
const ACCUSE_AFTER = 4;

const { memory, group, namespace, target, logLevel, logFormat } = workerData as WatchdogData;
const pulse = new Pulse(memory);
let member = '';
let accuser: Promise<Accuse> | undefined;

/** Loaded on the first suspicion, so that a healthy replica does not pay for a second client. */
async function prepare(): Promise<Accuse> {
  const [{ hasCode, messageOf }, { Lease }, { KubeClient }, { collectionPath }, { createSink, Log }, { strikeLease }] =
    await Promise.all([
      import('../../api/errors.js'),
      import('../../api/kinds.js'),
      import('../../kube/client/client.js'),
      import('../../kube/objects/paths.js'),
      import('../../telemetry/log.js'),
      import('./strike.js'),
    ]);
  // A worker's own standard error passes through the main thread.
  const log = new Log(createSink(logLevel, logFormat, createWriteStream('', { fd: 2 })), () => ({ replica: member }));
  const client = await KubeClient.to(target);
  client.warnWith((text) => log.warn(text));
  client.identity.member = () => member;
  return async (suspect) => {
    const fields = { controller: suspect.controller, object: suspect.key };
    const body = strikeLease(group, { ...suspect, member });
    log.warn('its code is blocking the event loop, which stops every other object of this replica', fields);
    await client.request({ method: 'POST', path: collectionPath(Lease, namespace), body }).catch((error: unknown) => {
      if (!hasCode(error, 409)) log.error(`could not record that in a Lease: ${messageOf(error)}`, fields);
    });
  };
}

/** Asks the main thread for a heartbeat, and looks at whose code is running until that comes. */
async function awaitBeat(): Promise<void> {
  const { beats } = pulse;
  const sightings = new Map<string, number>();
  parentPort!.postMessage('beat');
  for (await sleep(LOOK_MS); pulse.beats === beats; await sleep(LOOK_MS)) {
    const sample = pulse.sample();
    if (!sample) continue;
    const count = (sightings.get(sample) ?? 0) + 1;
    sightings.set(sample, count);
    if (count === PREPARE_AFTER) accuser ??= prepare();
    if (count === ACCUSE_AFTER) void accuser!.then((accuse) => accuse(suspectIn(sample)));
  }
}

parentPort!.on('message', (id: string) => (member = id));
// While no controller's code runs, neither thread wakes for this.
for (;;) {
  await pulse.busy();
  await awaitBeat();
}
