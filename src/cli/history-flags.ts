import { type Command, InvalidArgumentError } from 'commander';
import ms from 'ms';
import type { HistoryBounds } from '../bus/protocol.js';
import { boundsSchema } from '../runtime/settings.js';
import { flag } from './flags.js';

export interface HistoryFlags {
  history: boolean;
  historyAge?: number;
  historySize?: number;
  historyPerObject?: number;
}

function bound(name: keyof HistoryBounds, parse: (text: string) => number): (text: string) => number {
  return (text) => {
    const { data, error } = boundsSchema.shape[name].safeParse(parse(text));
    if (error) throw new InvalidArgumentError(`It ${error.issues[0]!.message}.`);
    return data!;
  };
}

const age = bound('age', (text) => (/[a-z]$/i.test(text) && ms(text as ms.StringValue)) || NaN);
const size = bound('size', (text) =>
  /^\d+[MG]i$/.test(text) ? parseInt(text) * 2 ** (text.endsWith('Gi') ? 30 : 20) : NaN,
);

export function addHistoryFlags(command: Command): Command {
  return command
    .addOption(
      flag(
        '--history-age <duration>',
        'for how long JetStream keeps status messages, from 10m to 10y; default: 7d',
      ).argParser(age),
    )
    .addOption(
      flag(
        '--history-size <size>',
        'the most room that those messages take, in Mi or Gi, from 1Mi; default: 256Mi',
      ).argParser(size),
    )
    .addOption(
      flag(
        '--history-per-object <count>',
        'the most messages that are kept of one object, from 10; default: 1000',
      ).argParser(bound('perObject', Number)),
    )
    .addOption(flag('--no-history', 'make no JetStream stream for status messages'));
}

export function historyFrom(flags: HistoryFlags): HistoryBounds | false {
  return flags.history && { age: flags.historyAge, size: flags.historySize, perObject: flags.historyPerObject };
}
