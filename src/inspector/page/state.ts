/** Hooks for what the page knows: the server's updates and answers, and the time. */
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Outage, Overview, Sighting, Update } from '../updates.js';
import { call } from './call.js';
import { follow } from './stream.js';

export interface Live {
  outage?: Outage;
  overview?: Overview;
  /** In the order of their keys. Changed in place; `Live` itself is new after each change. */
  actors: Map<string, Sighting>;
}

export function useLive(): Live {
  const [live, setLive] = useState<Live>({ actors: new Map() });
  useEffect(() => {
    let actors = new Map<string, Sighting>();
    let overview: Overview | undefined;
    const take = (update: Update): void => {
      const grows = update.actors.some(([key, status]) => status && !actors.has(key));
      for (const [key, status] of update.actors) {
        if (status) actors.set(key, status);
        else actors.delete(key);
      }
      if (grows) actors = new Map([...actors].sort(([a], [b]) => (a < b ? -1 : 1)));
      overview = update.overview ?? overview;
      setLive({ actors, overview, outage: overview?.outage });
    };
    return follow('updates', {
      opened: () => (actors = new Map()),
      message: (event, data) => event === 'message' && take(data as Update),
      lost(time) {
        const since = overview?.outage?.since ?? new Date(time).toISOString();
        setLive((last) => ({ ...last, outage: { culprit: 'dashboard', since } }));
      },
    });
  }, []);
  return live;
}

/** The time, once a second. */
export function useNow(): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return now;
}

export interface Answer<T> {
  /** The last that came, even if asking has failed since. */
  value?: T;
  error?: string;
  /** The version that was asked for. */
  version?: string;
}

/** Asks whenever `version` changes, one request at a time, and each second after a failure. `undefined` asks nothing. */
export function useAnswer<T>(path: string, version: string | undefined, now: number): Answer<T> {
  const [answer, setAnswer] = useState<Answer<T>>({});
  const asking = useRef({ busy: false, at: now }).current;
  useEffect(() => {
    const due = answer.version !== version || (answer.error !== undefined && asking.at !== now);
    if (asking.busy || version === undefined || !due) return;
    asking.busy = true;
    asking.at = now;
    void call<T>(path)
      .then(
        (value) => ({ value }),
        (error: Error) => ({ value: answer.value, error: error.message }),
      )
      .then((result) => {
        asking.busy = false;
        setAnswer({ version, ...result });
      });
  });
  return answer;
}
