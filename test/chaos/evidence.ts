import { mkdirSync, writeFileSync } from 'node:fs';

export function keepEvidence(name: string, evidence: object): void {
  const file = `.cache/${name}.json`;
  mkdirSync('.cache', { recursive: true });
  writeFileSync(file, JSON.stringify(evidence));
  console.log(`the audit log and the replicas' logs are in ${file}`);
}
