/** The places where the API server is told how to call a group: webhook configurations and CRDs. */
import type { KubeObject } from '../../api/types.js';
import type { Admission } from '../hooks.js';
import {
  clientConfig,
  CONVERT_PATH,
  CONVERTER_ANNOTATION,
  converterName,
  entryName,
  interimName,
  pathOf,
  type Site,
} from '../names.js';
import { certificatesIn, decoded } from './material.js';

interface ClientConfig {
  caBundle?: string;
  url?: string;
  service?: object;
}

interface Holder extends KubeObject {
  webhooks?: { name: string; clientConfig: ClientConfig }[];
  spec?: { conversion?: { webhook?: { clientConfig: ClientConfig } } };
}

interface Slot {
  /** A JSON pointer. */
  at: string;
  config: ClientConfig;
  /** The path on this replica's listener. Unset for a webhook that only another version of the group has. */
  path: string | undefined;
}

function slotsOf(holder: Holder, { hooks }: Admission, site: Site): Slot[] {
  const config = holder.spec?.conversion?.webhook?.clientConfig;
  if (config) {
    const isOurs = holder.metadata.annotations?.[CONVERTER_ANNOTATION] === converterName(site);
    return isOurs ? [{ at: '/spec/conversion/webhook/clientConfig', config, path: CONVERT_PATH }] : [];
  }
  const phase = holder.kind.startsWith('Mutating') ? 'mutate' : 'validate';
  return (holder.webhooks ?? []).map(({ name, clientConfig: config }, index) => {
    const hook = hooks.find((it) => [entryName(it, site), interimName(entryName(it, site))].includes(name));
    return { at: `/webhooks/${index}/clientConfig`, config, path: hook && pathOf(hook, phase) };
  });
}

/**
 * The JSON patch that makes an object trust these CAs. Unless it `prunes`, it only adds, so that a replica with an old
 * view of the Secret cannot take away what another needs. If it `registers`, it also puts this replica's URL there.
 */
export function bundlePatch(
  holder: KubeObject,
  { admission, site }: { admission: Admission; site: Site },
  authorities: readonly string[],
  { prunes = false, registers = false } = {},
): object[] {
  return slotsOf(holder, admission, site).flatMap(({ at, config, path }) => {
    const present = certificatesIn(decoded(config.caBundle));
    const wanted = prunes && authorities.length ? authorities : [...new Set([...present, ...authorities])];
    const agrees = wanted.length === present.length && wanted.every((ca) => present.includes(ca));
    const address = registers && site.webhookUrl && path ? (clientConfig(site, path) as ClientConfig) : undefined;
    const moves = address && address.url !== config.url;
    return [
      ...(moves ? [{ op: 'add', path: at, value: { ...address, caBundle: config.caBundle } }] : []),
      ...(agrees ? [] : [{ op: 'add', path: `${at}/caBundle`, value: btoa(wanted.join('')) }]),
    ];
  });
}
