import { get } from 'node:https';

const ANSWER_MS = 3000;

/** How to ask one API server, as its administrator. */
export interface Probe {
  url: string;
  ca: string;
  token: string;
}

/** Whether it gives a 200, on a new connection. */
export function answers({ url, ca, token }: Probe, path: string): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const headers = { authorization: `Bearer ${token}` };
    const options = { ca, headers, agent: false, signal: AbortSignal.timeout(ANSWER_MS) };
    get(url + path, options, (reply) => resolve(reply.resume().statusCode === 200)).on('error', reject);
  });
}

export async function isReady(probe: Probe): Promise<boolean> {
  return (await answers(probe, '/readyz')) && answers(probe, '/api/v1/namespaces/default');
}
