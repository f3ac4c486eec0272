import type { Command } from 'commander';
import type { HistoryBounds } from '../bus/protocol.js';
import { boundsSchema } from '../runtime/settings.js';
import { checked, flag, longDuration } from './flags.js';

export interface HistoryFlags {
  history: boolean;
  historyAge?: number;
  historySize?: number;
  historyPerObject?: number;
}

const { shape } = boundsSchema;
const age = checked(shape.age, longDuration);
const size = checked(shape.size, (text) =>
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
      ).argParser(checked(shape.perObject, Number)),
    )
    .addOption(flag('--no-history', 'make no JetStream stream for status messages'));
}

export function historyFrom(flags: HistoryFlags): HistoryBounds | false {
  return flags.history && { age: flags.historyAge, size: flags.historySize, perObject: flags.historyPerObject };
}
