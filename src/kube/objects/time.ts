/** Now, with the six fractional digits that Leases and Events require. */
export function microTime(): string {
  return new Date().toISOString().replace('Z', '000Z');
}
