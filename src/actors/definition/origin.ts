/** Knows for which object the code that is running now was called, through any timers and promises that it made. */
import { AsyncLocalStorage, createHook } from 'node:async_hooks';
import type { Logger } from '../../api/types.js';
import type { Log } from '../../telemetry/log.js';
import { Redactor } from '../../telemetry/redact.js';
import type { Trace } from '../../telemetry/trace.js';
import { refOf } from '../../kube/objects/paths.js';

/** One call of a controller's code for one object. */
export interface Origin {
  controller: string;
  key: string;
  uid: string;
  /** Of the object as the call was given it, where that is known. */
  generation?: number | undefined;
  /** The secret values that this call has seen. */
  redactor: Redactor;
  /** Names the object, and redacts. */
  log: Logger;
  /** Set while traces are on. */
  trace: Trace | undefined;
}

type Follower = (origin: Origin | undefined) => void;

const storage = new AsyncLocalStorage<Origin | undefined>();
const followers = new Set<Follower>();
const everyCallback = createHook({ before: () => tell(storage.getStore()) });
let told: Origin | undefined;

function tell(origin: Origin | undefined): void {
  if (origin === told) return;
  told = origin;
  for (const follower of followers) follower(origin);
}

export function newOrigin(
  controller: string,
  key: string,
  uid: string,
  controllerLog: Log,
  traceWith?: (redactor: Redactor) => Trace | undefined,
): Origin {
  const { name, namespace } = refOf(key);
  const redactor = new Redactor([name, namespace]);
  const trace = traceWith?.(redactor);
  const log = controllerLog.child({ object: key, ...trace?.logFields }, (it) => redactor.value(it, true));
  return { controller, key, uid, redactor, log, trace };
}

/** With `undefined`, what is called belongs to no object, even if a controller asked for it. */
export function callFor<T>(origin: Origin | undefined, call: () => T): T {
  const outer = storage.getStore();
  tell(origin);
  try {
    return storage.run(origin, call);
  } finally {
    tell(outer);
  }
}

export function currentOrigin(): Origin | undefined {
  return storage.getStore();
}

/** Calls back whenever the thread turns to another origin's code, until the function returned is called. */
export function followOrigins(follower: Follower): () => void {
  followers.add(follower);
  everyCallback.enable();
  return () => {
    followers.delete(follower);
    if (!followers.size) everyCallback.disable();
  };
}
