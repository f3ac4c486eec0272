/** The verdict on memberships: losing one API server of several must cost a healthy replica nothing. */
import type { AuditEntry } from 'kube-troupe/testing';

/** Times are in milliseconds since 1970, by the runner's clock. */
export interface Span {
  /** The index of the seat or the API server that a fault struck. */
  victim: number;
  from: number;
  to: number;
}

export interface History {
  seats: Span[];
  servers: Span[];
  /** Each time that a replica said it had lost its membership. */
  losses: { seat: number; member?: string; at: number }[];
}

interface Setting {
  seats: number;
  servers: number;
  /** For how long after its end a fault can still cost a membership. */
  aftermath: number;
}

/** What the API servers themselves say of their speed. */
interface Service {
  audit: Pick<AuditEntry, 'verb' | 'received' | 'completed'>[];
  serverThaws: number[];
}

interface Verdict {
  offences: string[];
  /** The losses for which no server was fit to take over. */
  overloads: string[];
  /** The times that a healthy replica met the loss of one server, while another ran. */
  exposures: number;
}

const SLOW_MS = 500;
const WINDOW_MS = 2000;
const LEAST_REQUESTS = 10;

/** Whether the running servers were slow for everyone just before `at`, as when a starting one takes their cores. */
function wereOverloaded({ audit, serverThaws }: Service, at: number): boolean {
  const times = audit
    .filter(({ verb, received }) => verb !== 'watch' && at - WINDOW_MS < received && received <= at)
    .filter(({ received, completed }) => !serverThaws.some((thaw) => received < thaw && thaw <= completed))
    .map(({ received, completed }) => completed - received);
  return times.length >= LEAST_REQUESTS && times.filter((time) => time > SLOW_MS).length > times.length / 2;
}

export function judgeMembers(history: History, setting: Setting, service: Service): Verdict {
  const struck = (spans: Span[], from: number, to: number): Set<number> =>
    new Set(spans.filter((it) => it.from <= to && from <= it.to + setting.aftermath).map(({ victim }) => victim));
  const isExposed = (seat: number, from: number, to: number): boolean => {
    const lost = struck(history.servers, from, to).size;
    return lost > 0 && lost < setting.servers && !struck(history.seats, from, to).has(seat);
  };
  const seats = Array.from({ length: setting.seats }, (_, seat) => seat);
  const losses = history.losses.filter(({ seat, at }) => isExposed(seat, at, at));
  return {
    offences: losses
      .filter(({ at }) => !wereOverloaded(service, at))
      .map(({ member }) => `${member} lost its membership, though it was healthy and an API server ran`),
    overloads: losses
      .filter(({ at }) => wereOverloaded(service, at))
      .map(
        ({ member }) => `${member} lost its membership while the API servers took over ${SLOW_MS} ms for most requests`,
      ),
    exposures: history.servers.flatMap(({ from, to }) => seats.filter((seat) => isExposed(seat, from, to))).length,
  };
}
