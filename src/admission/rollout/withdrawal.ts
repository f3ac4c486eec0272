import type { KubeClient } from '../../kube/client/client.js';
import { CONFIGURATIONS } from '../manifests.js';
import { type Site, webhooksName } from '../names.js';
import type { Configuration } from './entries.js';
import { Rollout, type RolloutNeeds } from './rollout.js';

async function groupHasWebhooks(client: KubeClient, site: Site): Promise<boolean> {
  const name = webhooksName(site);
  const { group, plural: resource } = CONFIGURATIONS.validate;
  // Most such replicas may not look, and a refused read would stand out in an audit log.
  if (!(await client.access({ verb: 'patch', group, resource, name })).allowed) return false;
  const found = await Promise.all(Object.values(CONFIGURATIONS).map((kind) => client.get(kind as never, { name })));
  return found.some((it) => (it as Configuration | undefined)?.webhooks?.length);
}

/** The part of a replica without webhooks whose group still has some, as when the image is upgraded before the manifests. */
export class Withdrawal {
  private rollout: Rollout | undefined;

  constructor(private readonly needs: Omit<RolloutNeeds, 'needsBundle'>) {}

  async start(user: string): Promise<void> {
    if (!(await groupHasWebhooks(this.needs.client, this.needs.site))) return;
    this.rollout = new Rollout({ ...this.needs, needsBundle: () => true });
    await this.rollout.start(user);
  }

  /** Resolves when they are out of force. */
  async withdraw(): Promise<void> {
    await this.rollout?.join();
    // It stays an obstacle to them, and never serves.
    await this.rollout?.enter('leaving');
  }

  async stop(): Promise<void> {
    await this.rollout?.stop();
  }
}
