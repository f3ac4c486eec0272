/** Text for people. Whatever comes from the cluster goes through `plain` first. */
import { styleText } from 'node:util';
import type { ActorState } from '../api/types.js';
import type { StatusMessage } from '../bus/protocol.js';
import { outcomeOf } from '../inspector/story.js';
import { formatCause, pathOf } from '../inspector/summary.js';

type Style = Parameters<typeof styleText>[0];

/** Control characters, and the marks that reorder text. */
const UNSAFE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/** One line that cannot move the cursor, change colours or pass for another line. */
export function plain(text: unknown): string {
  return String(text)
    .replace(/[\t\r\n]+/g, ' ')
    .replace(UNSAFE, '');
}

export function print(...lines: string[]): void {
  process.stdout.write(`${lines.join('\n')}\n`);
}

/** JSON leaves DEL and the C1 controls as they are, and terminals obey them. */
export function printJson(value: unknown, indent = 2): void {
  const escape = (sign: string): string =>
    sign === '\n' ? sign : `\\u${sign.charCodeAt(0).toString(16).padStart(4, '0')}`;
  print(JSON.stringify(value, null, indent).replace(UNSAFE, escape));
}

export function styled(style: Style, text: string): string {
  return process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text;
}

/** Aligned columns, as kubectl prints them. */
export function table(rows: unknown[][], indent = ''): string[] {
  const cells = rows.map((row) => row.map(plain));
  const widths: number[] = [];
  for (const row of cells) row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  return cells.map((row) => (indent + row.map((cell, column) => cell.padEnd(widths[column]!)).join('   ')).trimEnd());
}

const STYLES: Partial<Record<ActorState, Style>> = {
  ready: 'green',
  waiting: 'yellow',
  backoff: 'red',
  gone: 'dim',
  released: 'dim',
};

export function clock(time: string): string {
  return styled('dim', new Date(time).toLocaleTimeString('en-GB'));
}

export function stateWord(state: ActorState): string {
  return styled(STYLES[state] ?? 'cyan', plain(state).padEnd(10));
}

export function transitionLine(status: StatusMessage): string {
  const { state, time, cause } = status;
  const why = state === 'pending' && !status.reason ? formatCause(cause) : outcomeOf(status);
  return [clock(time), stateWord(state), plain(pathOf(status)), why && styled('dim', plain(why))]
    .filter(Boolean)
    .join('  ');
}
