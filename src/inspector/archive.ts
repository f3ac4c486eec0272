import { HistoryReader, NoHistory } from '../bus/history/reader.js';
import type { Observer } from '../bus/observer.js';
import type { ActorAddress } from '../bus/protocol.js';
import { addressKey } from '../bus/subjects.js';
import type { Stored } from './timelines.js';

/** A page asks again with each message of its object, and what the dashboard has heard covers this long. */
const FRESH_MS = 5000;

async function read({ bus, group }: Observer, { controller, namespace, name }: ActorAddress): Promise<Stored> {
  if (!bus.hasJetStream) return { messages: [], problem: 'the NATS server has no JetStream' };
  try {
    const reader = await HistoryReader.open(bus, group);
    const messages = [];
    for await (const { message } of reader.read({ controller, namespace, name })) messages.push(message);
    return { messages, begins: reader.begins };
  } catch (error) {
    if (error instanceof NoHistory) return { messages: [], problem: error.message };
    throw error;
  }
}

/** Gives the function that reads one object's history. */
export function archiveOf(observer: Observer): (address: ActorAddress) => Promise<Stored> {
  const recent = new Map<string, Promise<Stored>>();
  return (address) => {
    const key = addressKey(address);
    const expire = (): unknown => setTimeout(() => recent.delete(key), FRESH_MS).unref();
    if (!recent.has(key)) recent.set(key, read(observer, address).finally(expire));
    return recent.get(key)!;
  };
}
