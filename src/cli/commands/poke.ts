import type { Command } from 'commander';
import { pathOf } from '../../inspector/summary.js';
import { addObjectArguments, addressesOf, forEachObject, type ObserverFlags, observing } from '../observing.js';
import { plain, print, printJson } from '../terminal.js';

export default function poke(command: Command): void {
  addObjectArguments(command).action((paths: string[], flags: ObserverFlags) => {
    const addresses = addressesOf(paths, flags);
    return observing(flags, (observer) =>
      forEachObject(addresses, async (address) => {
        await observer.poke(address);
        if (flags.output) printJson({ ...address, poked: true });
        else print(`${plain(pathOf(address))} poked`);
      }),
    );
  });
}
