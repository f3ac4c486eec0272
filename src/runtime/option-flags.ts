/** Turns the options that controllers declare with zod into flags, variables and help. */
import { type Command, InvalidArgumentError, type Option } from 'commander';
import { z } from 'zod';
import { NOT_GIVEN } from '../actors/definition/blueprint.js';
import { UsageError } from '../api/errors.js';
import { checkMetaKeys } from '../api/known-keys.js';
import { flag, list } from './flag.js';
import type { Definition } from './operator.js';

interface Declared {
  controller: string;
  key: string;
  schema: z.ZodType;
  option: Option;
}

interface Described {
  type?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  flag?: string;
  env?: string;
}

function optionOf(controller: string, key: string, schema: z.ZodType): Option {
  const about = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }) as Described;
  checkMetaKeys(about, ['flag', 'env', 'description'], `the option ${key} of ${controller}`);
  const name = about.flag ?? `${controller}-${key.replace(/[A-Z]+/g, '-$&').toLowerCase()}`;
  const help = [
    about.description,
    about.enum && `(one of: ${about.enum.join(', ')})`,
    about.default !== undefined && `(default: ${JSON.stringify(about.default)})`,
  ];
  const text = help.filter(Boolean).join(' ');
  if (about.type === 'boolean') return flag(`--${name} [true|false]`, text, about.env).argParser(parseBoolean);
  const numeric = about.type === 'number' || about.type === 'integer';
  const option = flag(`--${name} <${about.type === 'array' ? 'list' : numeric ? 'number' : 'text'}>`, text, about.env);
  if (numeric) return option.argParser((value) => (value.trim() ? Number(value) : NaN));
  return about.type === 'array' ? option.argParser(list) : option;
}

function parseBoolean(text: string): boolean {
  const parsed = z.stringbool().safeParse(text);
  if (!parsed.success) throw new InvalidArgumentError('Give true or false.');
  return parsed.data;
}

function declaredBy(controllers: readonly Definition[]): Declared[] {
  return controllers.flatMap(({ name: controller, spec }) =>
    Object.entries<z.ZodType>(spec.options?.shape ?? {}).map(([key, schema]) => ({
      controller,
      key,
      schema,
      option: optionOf(controller, key, schema),
    })),
  );
}

/** Call it after adding Troupe's own flags. */
export function addOptionFlags(command: Command, controllers: readonly Definition[]): void {
  const own = new Set(command.options.map(({ long }) => long));
  for (const { controller, option } of declaredBy(controllers)) {
    if (own.has(option.long))
      throw new UsageError(
        `${controller}'s option ${option.long} clashes with Troupe's flag; give it another with .meta({ flag })`,
      );
    if (command.options.some(({ long }) => long === option.long)) continue;
    command.addOption(option.helpGroup('Options of the controllers:'));
  }
}

/** The options that were given, by controller, checked one by one but not yet parsed by the controller's schema. */
export function optionsFrom(
  command: Command,
  controllers: readonly Definition[],
  { runs = true } = {},
): Record<string, Record<string, unknown>> {
  const values: Record<string, Record<string, unknown>> = Object.fromEntries(controllers.map(({ name }) => [name, {}]));
  for (const { controller, key, schema, option } of declaredBy(controllers)) {
    const value: unknown = command.getOptionValue(option.attributeName());
    const fault = schema.safeParse(value).error?.issues[0]?.message;
    if (fault && value === undefined && !runs) values[controller]![key] = NOT_GIVEN;
    else if (fault)
      throw new UsageError(`${option.long} (${option.envVar}): ${value === undefined ? 'it is required' : fault}`);
    if (value !== undefined) values[controller]![key] = value;
  }
  return values;
}
