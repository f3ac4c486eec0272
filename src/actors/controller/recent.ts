/** A set that forgets its members after one to two `windows`, and knows in which order they were last added. */
export class Recent {
  private young = new Map<string, number>();
  private old = new Map<string, number>();
  private turnedAt = performance.now();
  private additions = 0;

  constructor(private readonly window: number) {}

  add(member: string): void {
    this.turn();
    this.young.set(member, ++this.additions);
  }

  has(member: string): boolean {
    if (!this.young.size && !this.old.size) return false;
    this.turn();
    return this.young.has(member) || this.old.has(member);
  }

  /** Those of the candidates that are members, the latest first. */
  among(candidates: readonly string[]): string[] {
    const members = candidates.filter((it) => this.has(it));
    const placeOf = (member: string): number => this.young.get(member) ?? this.old.get(member) ?? 0;
    return members.sort((a, b) => placeOf(b) - placeOf(a));
  }

  private turn(): void {
    const age = performance.now() - this.turnedAt;
    if (age < this.window) return;
    this.old = age < 2 * this.window ? this.young : new Map();
    this.young = new Map();
    this.turnedAt = performance.now();
  }
}
