/** Hooks for what the page knows: the server's updates, the address bar, the time. */
import { useEffect, useState } from 'preact/hooks';
import type { StatusMessage } from '../../bus/protocol.js';
import type { Overview, Update } from '../updates.js';

export interface Live {
  /** Whether `troupe inspect` answers. */
  connected: boolean;
  overview?: Overview;
  /** In the order of their keys. Changed in place; `Live` itself is new after each change. */
  actors: Map<string, StatusMessage>;
}

export function useLive(): Live {
  const [live, setLive] = useState<Live>({ connected: true, actors: new Map() });
  useEffect(() => {
    const events = new EventSource('api/updates');
    let actors = new Map<string, StatusMessage>();
    events.onopen = () => (actors = new Map());
    events.onerror = () => setLive((last) => ({ ...last, connected: false }));
    events.onmessage = ({ data }) => {
      const update = JSON.parse(data) as Update;
      const grows = update.actors.some(([key, status]) => status && !actors.has(key));
      for (const [key, status] of update.actors) {
        if (status) actors.set(key, status);
        else actors.delete(key);
      }
      if (grows) actors = new Map([...actors].sort(([a], [b]) => (a < b ? -1 : 1)));
      setLive((last) => ({ connected: true, actors, overview: update.overview ?? last.overview }));
    };
    return () => events.close();
  }, []);
  return live;
}

const ROUTE_KEYS = ['object', 'q', 'controller', 'state', 'replica'] as const;

/** Everything that is chosen on the page. It lives in the address, so that a link shows the same. */
export type Route = Record<(typeof ROUTE_KEYS)[number], string>;
export type Navigate = (change: Partial<Route>) => void;

function readRoute(): Route {
  const query = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(ROUTE_KEYS.map((key) => [key, query.get(key) ?? ''])) as Route;
}

export function useRoute(): [Route, Navigate] {
  const [route, setRoute] = useState(readRoute);
  useEffect(() => addEventListener('hashchange', () => setRoute(readRoute())), []);
  const navigate: Navigate = (change) => {
    const chosen = Object.entries({ ...readRoute(), ...change }).filter(([, value]) => value);
    history.replaceState(null, '', `#${new URLSearchParams(chosen).toString().replaceAll('%2F', '/')}`);
    setRoute(readRoute());
  };
  return [route, navigate];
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

export async function call<T>(path: string, init?: RequestInit): Promise<T> {
  const reply = await fetch(`api/${path}`, init);
  const body = (await reply.json()) as T & { error?: string };
  if (!reply.ok) throw new Error(body.error);
  return body;
}
