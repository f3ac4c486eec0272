/** The verdict on memberships: losing one API server of several must cost a healthy replica nothing. */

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

/** `exposures` counts the times that a healthy replica met the loss of one server, while another ran. */
export function judgeMembers(history: History, setting: Setting): { offences: string[]; exposures: number } {
  const struck = (spans: Span[], from: number, to: number): Set<number> =>
    new Set(spans.filter((it) => it.from <= to && from <= it.to + setting.aftermath).map(({ victim }) => victim));
  const isExposed = (seat: number, from: number, to: number): boolean => {
    const lost = struck(history.servers, from, to).size;
    return lost > 0 && lost < setting.servers && !struck(history.seats, from, to).has(seat);
  };
  const seats = Array.from({ length: setting.seats }, (_, seat) => seat);
  return {
    offences: history.losses
      .filter(({ seat, at }) => isExposed(seat, at, at))
      .map(({ member }) => `${member} lost its membership, though it was healthy and an API server ran`),
    exposures: history.servers.flatMap(({ from, to }) => seats.filter((seat) => isExposed(seat, from, to))).length,
  };
}
