import type { Command } from 'commander';
import { pathOf } from '../../inspector/summary.js';
import { forEachObject } from '../observing.js';
import { plain, print, printJson } from '../terminal.js';

export default function poke(command: Command): void {
  forEachObject(command, async (observer, address, { output }) => {
    await observer.poke(address);
    if (output) printJson({ ...address, poked: true });
    else print(`${plain(pathOf(address))} poked`);
  });
}
