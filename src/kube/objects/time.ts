/** Now, with the six fractional digits that Leases and Events require. */
export function microTime(): string {
  return new Date().toISOString().replace('Z', '000Z');
}

/** Now, in whole seconds, as conditions and metadata have it. */
export function secondsNow(): string {
  return `${new Date().toISOString().slice(0, 19)}Z`;
}
