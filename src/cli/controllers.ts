/** The one place that maps controllers' names to modules. */
import { existsSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import type { Command } from 'commander';
import { isController } from '../api/controller.js';
import { messageOf, UsageError } from '../api/errors.js';
import { isWebhook } from '../api/webhook.js';
import type { Definition } from '../runtime/operator.js';
import { addOptionFlags } from '../runtime/option-flags.js';
import { settingsSchema } from '../runtime/settings.js';
import { checked, dnsLabel, flag, groupFlag, list, namespaceFlag } from './flags.js';

export const builtInNames = [
  'secret-sync',
  'service-account',
  'service-account-injector',
  'fluent-bit',
  'request-header',
  'scaled-object',
  'scaled-job',
];

let typeScriptLoader: Promise<unknown> | undefined;

async function load(name: string): Promise<Definition[]> {
  if (builtInNames.includes(name)) {
    return [((await import(`../controllers/${name}/index.js`)) as { default: Definition }).default];
  }
  if (!existsSync(name)) {
    throw new UsageError(`--controllers: ${name} is neither a file nor one of ${builtInNames.join(', ')}`);
  }
  if (/\.[cm]?tsx?$/.test(name)) await (typeScriptLoader ??= import('tsx/esm/api').then(({ register }) => register()));
  const module = (await import(pathToFileURL(name).href).catch((cause: unknown) => {
    throw new UsageError(`cannot load ${name}: ${messageOf(cause)}`, { cause });
  })) as object;
  const controllers = Object.values(module)
    .flat()
    .filter((it) => isController(it) || isWebhook(it));
  if (!controllers.length)
    throw new UsageError(`${name} exports no controller; export the result of defineController or defineWebhook`);
  return controllers;
}

/** Built-in controllers by name, and every controller and webhook that the modules at the other paths export. */
export async function loadControllers(names: readonly string[]): Promise<Definition[]> {
  const controllers = new Set<Definition>();
  for (const name of names) for (const controller of await load(name)) controllers.add(controller);
  return [...controllers];
}

/** Adds the flags that say what an installation consists of, and those of its controllers, which it loads. */
export async function addInstallationFlags(
  command: Command,
  args: string[],
  { optional = false } = {},
): Promise<Definition[]> {
  const about = `${optional ? '' : 'required: '}the controllers and webhooks, comma-separated or repeated; each is the path of a module, or one of: ${builtInNames.join(', ')}`;
  const namespaces = (text: string, earlier?: string[]): string[] => list(text, earlier).map((name) => dnsLabel(name));
  command
    .addOption(flag('--controllers <list>', about).argParser(list).makeOptionMandatory(!optional))
    .addOption(groupFlag())
    .addOption(namespaceFlag())
    .addOption(flag('--watch-namespaces <list>', 'the only namespaces to watch; default: all').argParser(namespaces))
    .addOption(
      flag(
        '--no-fence',
        'do without the fence, which has the API server refuse the writes of a replaced replica; failover then waits for Leases to run out',
      ),
    )
    .addOption(
      flag(
        '--webhook-url <url>',
        "the https URL at which the API server calls webhooks; default: the operator's Service",
      ).argParser(checked(settingsSchema.shape.webhookUrl)),
    )
    .addOption(
      flag(
        '--webhook-cert-secret <name>',
        "a Secret in which something else, such as cert-manager, keeps the webhooks' certificate; default: the replicas make their own",
      ),
    );
  // The controllers decide which other flags exist, so this flag is read ahead of the rest.
  const { values } = parseArgs({ args, strict: false, options: { controllers: { type: 'string', multiple: true } } });
  const given =
    values.controllers?.filter((value) => typeof value === 'string').join() ?? process.env.TROUPE_CONTROLLERS;
  const names = list(given ?? '');
  const asksHelp = !names.length && (args.includes('--help') || args.includes('-h') || args[0] === command.name());
  const controllers = await loadControllers(asksHelp ? builtInNames : names);
  addOptionFlags(command, controllers);
  return controllers;
}
