import { type Command, InvalidArgumentError, Option } from 'commander';
import { UsageError } from '../../api/errors.js';
import type { ActorFilter } from '../../bus/protocol.js';
import { startDashboard } from '../../inspector/dashboard.js';
import {
  addObserverFlags,
  filterArgument,
  interrupted,
  type ObserverFlags,
  observing,
  portOption,
} from '../observing.js';
import { print, printJson } from '../terminal.js';

interface InspectFlags extends ObserverFlags {
  port: number;
  stately?: boolean;
  statelyUrl: URL;
}

const HOSTED = 'https://stately.ai/inspect';

function webAddress(text: string): URL {
  if (!/^https?:/.test(text) || !URL.canParse(text)) throw new InvalidArgumentError('Give an http or https URL.');
  return new URL(text);
}

export default function inspect(command: Command): void {
  addObserverFlags(command)
    .addArgument(filterArgument())
    .addOption(portOption('on 127.0.0.1; 0 takes any free one').default(7878))
    .option('--stately', 'also feed the actors that match the filter to the Stately inspector')
    .addOption(
      new Option('--stately-url <url>', "the inspector's page")
        .argParser(webAddress)
        .default(new URL(HOSTED), HOSTED)
        .implies({ stately: true }),
    )
    .action((filters: ActorFilter[], flags: InspectFlags) => {
      if (command.args.length && !flags.stately)
        throw new UsageError('a filter is for --stately; the dashboard has a search');
      return observing(flags, async (observer) => {
        const stately = flags.stately ? { url: flags.statelyUrl, filters } : undefined;
        const { url, close } = await startDashboard(observer, { port: flags.port, stately });
        const ended = interrupted();
        if (flags.output) printJson({ dashboard: url, stately: stately && `${url}/stately` }, 0);
        else print(`Dashboard: ${url}`, ...(stately ? [`Stately inspector: ${url}/stately`] : []));
        await ended;
        close();
      });
    });
}
