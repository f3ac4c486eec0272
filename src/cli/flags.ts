/** Flags that several commands share. */
import { type Command, InvalidArgumentError, Option } from 'commander';
import ms from 'ms';
import type { ZodType } from 'zod';
import type { NatsOptions } from '../bus/options.js';
import { flag, list } from '../runtime/flag.js';

export { flag, list };

const DNS_LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;

/** A duration such as `30s` or `5m`, in milliseconds. */
export function duration(text: string): number {
  const value = /\d\s*[a-z]+$/i.test(text) || text === '0' ? ms(text as ms.StringValue) : NaN;
  if (!(value >= 0 && value < 2 ** 31)) throw new InvalidArgumentError('Give a duration with its unit, such as 30s.');
  return value;
}

export function dnsLabel(text: string, max = 63): string {
  if (DNS_LABEL.test(text) && text.length <= max) return text;
  throw new InvalidArgumentError(`Give at most ${max} lower-case letters, digits and dashes.`);
}

export function groupFlag(): Option {
  return flag(
    '--group <name>',
    "the operator's name, of at most 40 characters; it names its ServiceAccount, and starts the names of its Leases, roles and NATS subjects",
  )
    .argParser((text) => dnsLabel(text, 40))
    .default('troupe');
}

export function namespaceFlag(): Option {
  return flag('--namespace <name>', "the namespace of Troupe's Leases and ServiceAccount")
    .argParser((text) => dnsLabel(text))
    .default('troupe-system');
}

export function kubeconfigFlag(): Option {
  return flag(
    '--kubeconfig <file>',
    "the kubeconfig to use; default: KUBECONFIG, ~/.kube/config, or the Pod's ServiceAccount",
  );
}

export function contextFlag(): Option {
  return flag('--context <name>', "the kubeconfig's context to use; default: its current one");
}

export interface NatsFlags {
  nats?: string[];
  natsCreds?: string;
  natsCa?: string;
  natsCert?: string;
  natsKey?: string;
}

export function addNatsFlags(command: Command): Command {
  return command
    .addOption(
      flag(
        '--nats <urls>',
        'NATS servers, such as nats://user:password@host:4222 or tls://host, comma-separated or repeated; default: none',
      ).argParser(list),
    )
    .addOption(flag('--nats-creds <file>', 'a NATS credentials file, or one with an NKey seed'))
    .addOption(flag('--nats-ca <file>', "the CA that signed the NATS server's certificate"))
    .addOption(flag('--nats-cert <file>', 'a client certificate for NATS'))
    .addOption(flag('--nats-key <file>', 'the key of the client certificate for NATS'));
}

export function natsFrom({ nats, natsCreds, natsCa, natsCert, natsKey }: NatsFlags): NatsOptions | undefined {
  return nats?.length ? { servers: nats, creds: natsCreds, ca: natsCa, cert: natsCert, key: natsKey } : undefined;
}

export function generationOf(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('Give a whole number.');
  return Number(text);
}

export function portOption(description: string): Option {
  return new Option('--port <number>', description).argParser((text) => {
    if (!/^\d+$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError('Give a port from 0 to 65535.');
    return Number(text);
  });
}

export function statelyUrlOption(): Option {
  const hosted = 'https://stately.ai/inspect';
  return new Option('--stately-url <url>', "the address of the Stately inspector's page")
    .default(new URL(hosted), hosted)
    .argParser((text) => {
      if (!/^https?:/.test(text) || !URL.canParse(text)) throw new InvalidArgumentError('Give an http or https URL.');
      return new URL(text);
    });
}

export function outputOption(): Option {
  return new Option('-o, --output <format>', 'print JSON, for programs; default: text').choices(['json']);
}

/** A duration with its unit and of any length, in milliseconds. Any other text gives `NaN`. */
export const longDuration = (text: string): number => (/[a-z]$/i.test(text) && ms(text as ms.StringValue)) || NaN;

/** For a flag's `argParser`: the value as `parse` reads it, if `schema` allows that. */
export function checked(schema: ZodType, parse: (text: string) => unknown = String): (text: string) => unknown {
  return (text) => {
    const { data, error } = schema.safeParse(parse(text));
    if (error) throw new InvalidArgumentError(`It ${error.issues[0]!.message}.`);
    return data;
  };
}
