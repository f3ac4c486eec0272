import type { Command } from 'commander';
import { followStatus } from '../../bus/follow.js';
import type { ActorFilter, StatusMessage } from '../../bus/protocol.js';
import {
  addObserverFlags,
  assertRunning,
  filterArgument,
  interrupted,
  noReplicas,
  type ObserverFlags,
  observing,
  warn,
} from '../observing.js';
import { print, printJson, transitionLine } from '../terminal.js';

export default function watch(command: Command): void {
  addObserverFlags(command)
    .addArgument(filterArgument())
    .option('--watch-only', 'print changes alone, without the present states first')
    .action((filters: ActorFilter[], flags: ObserverFlags & { watchOnly?: boolean }) =>
      observing(flags, async (observer) => {
        const ended = interrupted();
        const show = (status: StatusMessage): void =>
          flags.output ? printJson(status, 0) : print(transitionLine(status));
        const stops = filters.map((filter) =>
          flags.watchOnly ? observer.onStatus(filter, show) : followStatus(observer, filter, show).stop,
        );
        observer.bus.on('refused', warn).on('down', (reason) => warn(`NATS is disconnected (${reason}); trying again`));
        observer.bus.on('up', () => warn('NATS is connected again; steps in between are missing'));
        try {
          const { replicas } = await observer.snapshot({ actors: false });
          if (!replicas.length) warn(noReplicas(flags.group));
          assertRunning(filters[0]?.controller, replicas);
          await ended;
        } finally {
          for (const stop of stops) stop();
        }
      }),
    );
}
