import { InvalidArgumentError } from 'commander';

/** A parser for a flag that takes a number. */
export function numberFrom(least: number, whole = true): (text: string) => number {
  return (text) => {
    const value = Number(text);
    if (text.trim() && value >= least && (whole ? Number.isInteger : Number.isFinite)(value)) return value;
    throw new InvalidArgumentError(`Give a ${whole ? 'whole ' : ''}number, ${least} or more.`);
  };
}
