import { isAtRest, pathOf, rankOf, type Trouble, troubleOf } from '../summary.js';
import type { Overview, Sighting } from '../updates.js';
import type { Navigate, Route } from './route.js';
import type { Live } from './state.js';

/** For so long, an object that is between two replicas is taken to be on its way. */
const HAND_OFF_MS = 10_000;

export interface Row {
  key: string;
  status: Sighting;
  trouble: Trouble | undefined;
  rank: number;
}

export function rowsOf({ actors, overview, outage }: Live, now: number): Row[] {
  const silence = new Map(overview?.replicas.map(({ replica, silent }) => [replica, silent]));
  // No shard can be taken without the API server.
  const liveSince = outage?.culprit === 'api-server' ? now : Date.parse(overview?.liveSince ?? '') || 0;

  const judge = (status: Sighting): Trouble | undefined => {
    const silent = silence.get(status.replica);
    // A replica that has just joined speaks of its actors before it is first asked about itself.
    const isMoving = status.state === 'released' || silent === undefined;
    const isOnItsWay = isMoving && now - Math.max(Date.parse(status.time), liveSince) < HAND_OFF_MS;
    const own = troubleOf(status, now, isOnItsWay || (!isMoving && !silent));
    // What was stuck stays so until a run says otherwise.
    return own ?? (isAtRest(status) ? undefined : status.rest?.trouble);
  };
  const rows = [...actors].map(([key, status]) => {
    const trouble = judge(status);
    return { key, status, trouble, rank: rankOf(trouble) };
  });
  return rows.sort((a, b) => a.rank - b.rank);
}

/** An every-replica controller has a row on each replica. If the one that a link names has gone, another stands in. */
export function indexOfChosen(rows: Row[], { object, on }: Pick<Route, 'object' | 'on'>): number {
  if (!object) return -1;
  const isOfObject = ({ key, status }: Row): boolean => key.startsWith(object) && pathOf(status) === object;
  const exact = on ? rows.findIndex((row) => row.status.replica === on && isOfObject(row)) : -1;
  return exact >= 0 ? exact : rows.findIndex(isOfObject);
}

/** When it came to be as it is shown. */
export function sinceOf(status: Sighting): string {
  return (isAtRest(status) && status.rest?.since) || status.time;
}

/** What a table of the overview shows, and how it narrows the list. */
export interface TableProps {
  overview: Overview;
  rows: Row[];
  route: Route;
  navigate: Navigate;
}
