import { useEffect, useState } from 'preact/hooks';

const ROUTE_KEYS = ['object', 'on', 'q', 'controller', 'state', 'replica'] as const;

/**
 * Everything that is chosen on the page. It lives in the address, so that a link shows the same. `on` is the
 * replica, where each has an actor for the object.
 */
export type Route = Record<(typeof ROUTE_KEYS)[number], string>;

/** Each change is a step that Back undoes. Changes in a row with one `gesture`, such as a word's letters, are one. */
export type Navigate = (change: Partial<Route>, gesture?: 'typing' | 'arrows') => void;

function readRoute(): Route {
  const query = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(ROUTE_KEYS.map((key) => [key, query.get(key) ?? ''])) as Route;
}

function hashOf(route: Route): string {
  const chosen = Object.entries(route).filter(([, value]) => value);
  return `#${new URLSearchParams(chosen).toString().replaceAll('%2F', '/')}`;
}

let lastGesture: string | undefined;

export function useRoute(): [Route, Navigate] {
  const [route, setRoute] = useState(readRoute);
  useEffect(() => {
    addEventListener('popstate', () => {
      lastGesture = undefined;
      setRoute(readRoute());
    });
  }, []);
  const navigate: Navigate = (change, gesture) => {
    const hash = hashOf({ ...readRoute(), ...change });
    if (hash === hashOf(readRoute())) return;
    history[gesture && gesture === lastGesture ? 'replaceState' : 'pushState'](null, '', hash);
    lastGesture = gesture;
    setRoute(readRoute());
  };
  return [route, navigate];
}
