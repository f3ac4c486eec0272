/** A map to sets, for the common case in which most sets have one member: those cost no `Set`. */
export class MultiMap<Value extends string | object> {
  private readonly map = new Map<string, Value | Set<Value>>();

  /** How many keys it has. */
  get size(): number {
    return this.map.size;
  }

  add(key: string, value: Value): void {
    const held = this.map.get(key);
    if (held instanceof Set) held.add(value);
    else this.map.set(key, held === undefined || held === value ? value : new Set([held, value]));
  }

  delete(key: string, value: Value): void {
    const held = this.map.get(key);
    if (held instanceof Set ? held.delete(value) && !held.size : held === value) this.map.delete(key);
  }

  has(key: string): boolean {
    return this.map.has(key);
  }

  /** A copy, which is safe to walk while the map changes. */
  get(key: string): Value[] {
    const held = this.map.get(key);
    return held instanceof Set ? [...held] : held === undefined ? [] : [held];
  }

  keys(): string[] {
    return [...this.map.keys()];
  }
}
