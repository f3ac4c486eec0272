import { type Command, Option } from 'commander';
import { stringify } from 'yaml';
import { UsageError } from '../../api/errors.js';
import { kedaOptions, resolveOptionsOf } from '../../controllers/keda/controller.js';
import { resolveScaledJob, ScaledJob } from '../../controllers/scaled-job/index.js';
import {
  type Resolution,
  resolveScaledObject,
  ScaledObject,
  scaledObject,
} from '../../controllers/scaled-object/index.js';
import { createReader } from '../../index.js';
import type { TargetOptions } from '../../kube/config/target.js';
import { addOptionFlags, optionsFrom } from '../../runtime/option-flags.js';
import { contextFlag, kubeconfigFlag } from '../flags.js';

interface Flags extends TargetOptions {
  namespace?: string;
  output: 'json' | 'yaml';
  showValues?: boolean;
}

function parseTarget(target: string): { kind: typeof ScaledObject | typeof ScaledJob; name: string } {
  const [, type, name] = /^(scaledobjects?|so|scaledjobs?|sj)(?:\.keda\.sh)?\/([^/]+)$/i.exec(target) ?? [];
  if (!type || !name) throw new UsageError(`cannot resolve "${target}": give scaledobject/NAME or scaledjob/NAME`);
  return { kind: /^(sj|scaledjob)/i.test(type) ? ScaledJob : ScaledObject, name };
}

function print({ env, triggers, problems, warnings }: Resolution, { output, showValues }: Flags): void {
  const shown = (values: Record<string, string>): Record<string, string> =>
    showValues ? values : Object.fromEntries(Object.keys(values).map((name) => [name, '***']));
  const result = {
    env: shown(env),
    triggers: triggers.map((trigger) => ({ ...trigger, authParams: shown(trigger.authParams) })),
  };
  process.stdout.write(
    output === 'json' ? `${JSON.stringify(result, null, 2)}\n` : stringify(result, { aliasDuplicateObjects: false }),
  );
  for (const { message } of warnings) process.stderr.write(`warning: ${message} (no trigger needs it)\n`);
  for (const { message } of problems) process.stderr.write(`error: ${message}\n`);
  if (problems.length) process.exitCode = 1;
}

export default function resolve(command: Command): void {
  command
    .argument('<object>', 'scaledobject/NAME or scaledjob/NAME')
    .option('-n, --namespace <name>', "the object's namespace (default: the kubeconfig's)")
    .addOption(kubeconfigFlag())
    .addOption(contextFlag())
    .addOption(new Option('-o, --output <format>', 'how to print').choices(['json', 'yaml']).default('json'))
    .option('--show-values', 'print the values, secret ones included, in place of ***');
  addOptionFlags(command, [scaledObject]);

  command.action(async (target: string, flags: Flags) => {
    const { kind, name } = parseTarget(target);
    const given = kedaOptions.parse(optionsFrom(command, [scaledObject])[scaledObject.name]);
    const options = resolveOptionsOf(given, process.env.TROUPE_NAMESPACE || 'troupe-system');
    const { kubeconfig, context, namespace } = flags;
    const reader = await createReader({ kubeconfig, context, namespace });
    try {
      const object = await reader.get(kind, { name, namespace: reader.namespace });
      if (!object) throw new UsageError(`${kind.kind} ${reader.namespace}/${name} does not exist`);
      const resolution =
        object.kind === 'ScaledJob'
          ? resolveScaledJob(reader, object, options)
          : resolveScaledObject(reader, object, options);
      print(await resolution, flags);
    } finally {
      reader.close();
    }
  });
}
