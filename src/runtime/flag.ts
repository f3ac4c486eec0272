import { Option } from 'commander';

export function variableOf(flagName: string): string {
  return `TROUPE_${flagName.toUpperCase().replaceAll('-', '_')}`;
}

/** A flag with its `TROUPE_*` variable. An empty variable counts as unset. */
export function flag(flags: string, description: string, variable?: string): Option {
  const option = new Option(flags, description);
  const name = variable ?? variableOf(option.name());
  const value = process.env[name];
  // Commander sets a switch whenever its variable exists, whatever it holds.
  if (value === '' || (!option.required && !option.optional && /^(false|0|no)$/i.test(value ?? '')))
    delete process.env[name];
  return option.env(name);
}

/** Comma-separated, repeated, or both. */
export function list(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(',').map((item) => item.trim())].filter(Boolean);
}
