import { type Heard, withEarlierStart } from './not-ready.js';
import { coversIn, type Observer } from './observer.js';
import type { ActorFilter, StatusMessage } from './protocol.js';
import { isLater } from './states.js';
import { actorIdOf, subjects } from './subjects.js';

const RESNAPSHOT_DELAY_MS = 500;

function vanished(last: StatusMessage): StatusMessage {
  return {
    ...last,
    state: 'gone',
    previous: last.state,
    reason: 'Vanished',
    message: 'it went unheard, at some time before this',
    seq: last.seq + 1,
    time: new Date().toISOString(),
    goneAfter: last.time,
  };
}

/**
 * Gives each actor's present state and then its changes, in order. Wherever messages may have been lost it takes a
 * new snapshot, and reports as `gone` what has vanished. `ready` resolves when the first snapshot has been given.
 */
export function followStatus(
  observer: Observer,
  filter: ActorFilter | undefined,
  handle: (message: StatusMessage) => void,
): { ready: Promise<void>; stop(): void } {
  const latest = new Map<string, Heard>();
  let unseen = new Set<string>();
  let stopped = false;
  let timer: NodeJS.Timeout | undefined;

  const accept = (message: StatusMessage): void => {
    const key = actorIdOf(message);
    const last = latest.get(key);
    // It may be of an object that has gone since, and a snapshot follows whatever made it necessary.
    if (message.repeated && !last) return;
    unseen.delete(key);
    if (stopped || !isLater(message, last?.sent)) return;
    const told = withEarlierStart(message, last);
    if (message.state === 'gone') latest.delete(key);
    else latest.set(key, { sent: message, told });
    handle(told);
  };

  const refresh = async (): Promise<void> => {
    unseen = new Set(latest.keys());
    const { replicas } = await observer.snapshot({ filter }, (page) => page.actors.forEach(accept));
    const covers = coversIn(replicas);
    for (const key of unseen) {
      const last = latest.get(key)!.sent;
      if (covers(last)) accept(vanished(last));
    }
  };

  const refreshSoon = (): void => {
    timer ??= setTimeout(() => {
      refreshed = refreshed.then(() => ((timer = undefined), stopped ? undefined : refresh()));
    }, RESNAPSHOT_DELAY_MS);
  };

  const stops = [
    observer.onStatus(filter, accept),
    observer.onShards(({ event }) => event === 'acquired' && refreshSoon()),
    observer.bus.subscribe(subjects.gap(observer.group), refreshSoon),
    (): unknown => observer.bus.off('up', refreshSoon),
  ];
  observer.bus.on('up', refreshSoon);
  let refreshed = refresh();
  return {
    ready: refreshed,
    stop() {
      stopped = true;
      clearTimeout(timer);
      for (const stop of stops) stop();
    },
  };
}
