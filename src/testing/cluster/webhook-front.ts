import { type Backend, startBalancer } from '../proxies/balancer.js';

/** Stands where a group's Service would: one URL that leads to the replicas which serve its webhooks. */
export interface WebhookFront {
  url: string;
  /** Returns the function that drops it again. */
  add(address: string): () => void;
  stop(): void;
}

export async function startWebhookFront(): Promise<WebhookFront> {
  const backends: Backend[] = [];
  return {
    ...(await startBalancer(backends)),
    add(address) {
      const backend = { port: Number(address.split(':').at(-1)), isReady: async () => true };
      backends.push(backend);
      return () => void (backends.includes(backend) && backends.splice(backends.indexOf(backend), 1));
    },
  };
}
