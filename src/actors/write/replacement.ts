/** Finds out, while the old object is still there, whether the server would accept a new one in its place. */
import { hasCode } from '../../api/errors.js';
import type { KubeObject, Manifest } from '../../api/types.js';

type Json = Record<string, unknown>;
type Amounts = Map<string, number>;

const QUOTA = /exceeded quota: \S+, requested: (\S+), used: (\S+), limited: (\S+)/;

/** Leaves out what only one object at a time can have, where the old one has it. */
function besideOld(desired: Manifest, old: KubeObject): Manifest {
  if (desired.kind === 'PriorityClass') return { ...desired, globalDefault: undefined } as Manifest;
  if (desired.apiVersion !== 'v1' || desired.kind !== 'Service') return desired;
  const [wanted = {}, held = {}] = [desired, old].map((service) => (service as { spec?: Json }).spec);
  const portsOf = (spec: Json): Json[] => (spec.ports as Json[] | undefined) ?? [];
  const taken = new Set([held.healthCheckNodePort, ...portsOf(held).map(({ nodePort }) => nodePort)]);
  // A type that has no node ports must still be refused for naming one.
  const hasPorts = wanted.type === 'NodePort' || wanted.type === 'LoadBalancer';
  const free = (port: unknown): unknown => (hasPorts && taken.has(port) ? undefined : port);
  const ports = portsOf(wanted).map((port) => ({ ...port, nodePort: free(port.nodePort) }));
  return { ...desired, spec: { ...wanted, ports, healthCheckNodePort: free(wanted.healthCheckNodePort) } } as Manifest;
}

/** What a quota's refusal says was requested, is used and is allowed. It lists only what is exceeded. */
async function amountsIn(refusal: unknown): Promise<[Amounts, Amounts, Amounts] | undefined> {
  const lists = hasCode(refusal, 403) && QUOTA.exec(refusal.message)?.slice(1);
  if (!lists) return undefined;
  const { quantityToScalar } = await import('../../kube/client/client-node.js');
  const amountsOf = (list: string): Amounts => {
    const pairs = list.split(',').map((pair) => pair.split('='));
    return new Map(pairs.map(([name, quantity]) => [name!, Number(quantityToScalar(quantity!))]));
  };
  return lists.map(amountsOf) as [Amounts, Amounts, Amounts];
}

function copyOf({ metadata: { name, namespace, labels, annotations }, ...content }: KubeObject): Manifest {
  return { ...content, metadata: { name, namespace, labels, annotations } };
}

/**
 * Throws the refusal that the new object would get. A create is validated and admitted before its name is found taken,
 * and a quota is the last to judge it, so either of those refusals means that the rest is sound.
 */
export async function checkReplacement(
  desired: Manifest,
  old: KubeObject,
  tryCreate: (manifest: Manifest) => Promise<unknown>,
): Promise<void> {
  const refusalOf = (manifest: Manifest): Promise<unknown> =>
    tryCreate(besideOld(manifest, old)).then(
      () => undefined,
      (error: unknown) => (hasCode(error, 409) ? undefined : error),
    );
  const refusal = await refusalOf(desired);
  if (!refusal) return;
  const amounts = await amountsIn(refusal);
  if (!amounts) throw refusal;
  const [requested, used, limits] = amounts;
  // A second one like the old one asks for just what deleting that will free.
  const [freed] = (await amountsIn(await refusalOf(copyOf(old)))) ?? [];
  const fits = ([name, amount]: [string, number]): boolean =>
    used.get(name)! - (freed?.get(name) ?? 0) + amount <= limits.get(name)!;
  if (![...requested].every(fits)) throw refusal;
}
