import type { Bus } from '../connection.js';

/**
 * The stream's acknowledgements of the last message in each batch. Nothing waits for them. In a NATS cluster they alone
 * show a loss, since the stream's server can be away while this connection stays up.
 */
export class Receipts {
  /** How many have been asked for. */
  asked = 0;
  private last = 0;
  private hasSkipped = false;

  constructor(bus: Pick<Bus, 'subscribe' | 'newInbox' | 'replyToBatch'>) {
    const inbox = bus.newInbox();
    bus.replyToBatch = () => `${inbox}.${++this.asked}`;
    bus.subscribe(`${inbox}.*`, ({ subject, json }) => {
      const number = Number(subject.slice(inbox.length + 1));
      if (!(json() as { seq?: number } | undefined)?.seq || number <= this.last) return;
      this.hasSkipped ||= number > this.last + 1;
      this.last = number;
    });
  }

  /** Whether any is missing since the last call. Call it once a message that followed the `count`th has been stored. */
  lackAny(count: number): boolean {
    const lacks = this.hasSkipped || this.last < count;
    [this.hasSkipped, this.last] = [false, Math.max(this.last, count)];
    return lacks;
  }
}
