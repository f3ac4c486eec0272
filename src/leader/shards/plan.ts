/**
 * Who should hold each shard: balanced within one, with the fewest moves. Every replica computes the same answer, and
 * the answer does not change while it is being carried out, so there is no coordinator and no shard moves twice.
 */
export function plan(active: readonly string[], holders: readonly (string | undefined)[]): (string | undefined)[] {
  const members = [...active].sort();
  const share = Math.floor(holders.length / members.length);
  const held = new Map(members.map((member) => [member, 0]));
  for (const holder of holders) if (holder && held.has(holder)) held.set(holder, held.get(holder)! + 1);

  // The remainder goes first to those that would otherwise have to give a shard up.
  const ranked = members.toSorted((a, b) => Number(held.get(b)! > share) - Number(held.get(a)! > share));
  const room = new Map(ranked.map((member, rank) => [member, share + Number(rank < holders.length % members.length)]));
  const seat = (member: string | undefined): string | undefined => {
    const left = member && room.get(member);
    if (!left) return undefined;
    room.set(member, left - 1);
    return member;
  };

  const kept = holders.map(seat);
  let next = 0;
  return kept.map((holder) => {
    while (!holder && next < members.length && !room.get(members[next]!)) next++;
    return holder ?? seat(members[next]);
  });
}
