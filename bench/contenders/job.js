/** The job, as kube-controller-manager's root-ca-certificate-publisher does it. */
import { readFileSync } from 'node:fs';

export const NAME = 'kube-root-ca.crt';
export const data = { 'ca.crt': readFileSync(process.env.BENCH_CA_FILE, 'utf8') };
/** As long as the description that kube-controller-manager writes. */
export const annotations = { 'kubernetes.io/description': 'The certificate of the cluster. '.repeat(9) };

export function configMapFor(namespace) {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: NAME, namespace, annotations }, data };
}
