import { useEffect, useMemo, useRef } from 'preact/hooks';
import { pathOf } from '../summary.js';
import type { Navigate, Route } from './route.js';
import { indexOfChosen, type Row } from './rows.js';

const ARROWS: Record<string, number> = { ArrowDown: 1, ArrowUp: -1 };
const IN_SEARCH: Record<string, number> = { ...ARROWS, PageDown: 10, PageUp: -10, Enter: 0 };
const IN_LIST: Record<string, number> = { ...IN_SEARCH, Home: -Infinity, End: Infinity };

interface Choice {
  /** The index of the row whose panel is open, or -1. */
  chosen: number;
  /** Where the keys go on from. It stays when the panel closes, until the filters change. */
  place: number;
  choose(row: Row): void;
  onSearchKey(event: KeyboardEvent): void;
  onListKey(event: KeyboardEvent): void;
}

/** In a narrow window the panel covers the list, which can have no focus then. */
export function isListCovered(): boolean {
  const aside = document.querySelector('aside');
  return aside !== null && getComputedStyle(aside).position === 'absolute';
}

/** Which row is chosen, and how the pointer and the keys choose another. */
export function useChoice(shown: Row[], route: Route, navigate: Navigate, reveal: (index: number) => void): Choice {
  const { object, on, q, controller, state, replica } = route;
  const last = useMemo(() => ({ object: '', on: '' }), [q, controller, state, replica]);
  if (object) Object.assign(last, { object, on });
  const place = useMemo(() => indexOfChosen(shown, last), [shown, last.object, last.on]);
  // A key may come before the page has been drawn for the one before it.
  const latest = useRef({ shown, place });
  latest.current = { shown, place };

  const choose = ({ status }: Row, gesture?: 'arrows'): void =>
    navigate({ object: pathOf(status), on: status.shard === null ? status.replica : '' }, gesture);
  const moveBy = (steps: Record<string, number>) => (event: KeyboardEvent) => {
    const { current } = latest;
    const step = steps[event.key];
    if (step === undefined || !current.shown.length) return;
    event.preventDefault();
    current.place = Math.max(0, Math.min(current.shown.length - 1, current.place + step));
    choose(current.shown[current.place]!, 'arrows');
    reveal(current.place);
  };
  useEffect(() => {
    const listener = (event: KeyboardEvent): void => {
      if ((event.target as Element).matches('aside, body') && isListCovered()) moveBy(ARROWS)(event);
    };
    addEventListener('keydown', listener);
    return () => removeEventListener('keydown', listener);
  }, []);
  return { chosen: object ? place : -1, place, choose, onSearchKey: moveBy(IN_SEARCH), onListKey: moveBy(IN_LIST) };
}
