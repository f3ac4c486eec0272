import type { Command } from 'commander';
import { UsageError } from '../../api/errors.js';
import type { ActorFilter } from '../../bus/protocol.js';
import { startDashboard } from '../../inspector/dashboard.js';
import { portOption, statelyUrlOption } from '../flags.js';
import { addObserverFlags, filterArgument, interrupted, type ObserverFlags, observing } from '../observing.js';
import { print, printJson } from '../terminal.js';

interface InspectFlags extends ObserverFlags {
  port: number;
  stately?: boolean;
  statelyUrl: URL;
}

export default function inspect(command: Command): void {
  addObserverFlags(command)
    .addArgument(filterArgument())
    .addOption(portOption("the dashboard's port on 127.0.0.1; 0 takes any free one").default(7878))
    .option('--stately', 'also feed the objects that match the filter to the Stately inspector')
    .addOption(statelyUrlOption().implies({ stately: true }))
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
