/** Judges one Fleet of two waves, from every version of its chart and of its Deployments. Times are on one clock. */

export interface Rollouts {
  name: string;
  /** Each stored state of its chart. */
  chart: { state: string; next: string; reached: number }[];
  /** For each wave, the images that its cluster's Deployment has had. */
  waves: { image: string; at: number }[][];
  /** By image: when the first wave was said to be available, and when the second was first approved. */
  available: Map<string, number>;
  approved: Map<string, number>;
}

const changes = <T>(items: T[], key: (item: T) => string): T[] =>
  items.filter((item, index) => !index || key(item) !== key(items[index - 1]));

export function judgeRollouts({ name, chart, waves, available, approved }: Rollouts): string[] {
  const offences: string[] = [];
  const promoted = new Set(chart.filter(({ state }) => state === 'promoted').map(({ next }) => next));
  for (const image of new Set(chart.map(({ next }) => next))) {
    const states = changes(
      chart.filter(({ next }) => next === image),
      ({ state, reached }) => `${state} ${reached}`,
    );
    const deployed = states.filter(({ state }) => state === 'rolling.deploying').map(({ reached }) => reached);
    if (!(promoted.has(image) ? ['1,2'] : ['1', '1,2']).includes(deployed.join()))
      offences.push(`${image} went through the waves ${deployed.join(', ') || 'not at all'}`);
    const [first, second] = waves.map((versions) => versions.find((it) => it.image === image)?.at);
    if (promoted.has(image) && (first === undefined || second === undefined))
      offences.push(`${image} skipped a cluster`);
    if (second !== undefined && !(second > (available.get(image) ?? Infinity)))
      offences.push(`${image} reached the second wave before the first was available`);
    if (second !== undefined && !(second > (approved.get(image) ?? Infinity)))
      offences.push(`${image} reached the second wave without an approval`);
  }
  waves.forEach((versions, index) => {
    const seen: string[] = [];
    for (const { image } of changes(versions, (it) => it.image)) {
      // Only a rollback may bring an image back: from one that was never promoted to the last that was.
      const isRollback = !promoted.has(seen.at(-1)!) && image === seen.findLast((it) => promoted.has(it));
      if (seen.includes(image) && !isRollback) offences.push(`${image} came to wave ${index + 1} twice`);
      seen.push(image);
    }
  });
  return offences.map((offence) => `Fleet ${name}: ${offence}`);
}
