import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { S3 } from '@aws-sdk/client-s3';
import { eventually, findProgram } from 'kube-troupe/testing';
import { freePort, scratchFolder } from '../../src/testing/processes/child.js';

const PARTS = ['master', 'volume', 'filer', 's3'];
const PORTS = PARTS.flatMap((part) => [`-${part}.port`, `-${part}.port.grpc`]);

/** SeaweedFS on loopback, with one user. Like AWS, it refuses to delete a bucket that has files. */
export async function startS3() {
  const folder = scratchFolder();
  const credentials = { accessKeyId: 'the-tester', secretAccessKey: 'the-key-of-the-tester' };
  const keys = [{ accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey }];
  const users = join(folder.path, 'users.json');
  writeFileSync(users, JSON.stringify({ identities: [{ name: 'tester', credentials: keys, actions: ['Admin'] }] }));
  const ports = {};
  for (const flag of PORTS) ports[flag] = await freePort();
  const args = [
    ...['server', `-dir=${folder.path}`, '-ip=127.0.0.1', '-ip.bind=127.0.0.1', '-master.volumeSizeLimitMB=8'],
    ...['-master.telemetry=false', '-master.peers=none', '-volume.max=100', '-volume.preStopSeconds=0'],
    ...['-s3', `-s3.config=${users}`, '-s3.port.iceberg=0', '-s3.allowDeleteBucketNotEmpty=false'],
    ...['filer', 's3'].map((part) => `-${part}.localSocket=${join(folder.path, `${part}.sock`)}`),
    ...Object.entries(ports).map((pair) => pair.join('=')),
  ];
  const child = spawn(await findProgram('weed'), args, { cwd: folder.path, stdio: 'ignore' });
  process.once('exit', () => child.kill('SIGKILL'));
  const endpoint = `http://127.0.0.1:${ports['-s3.port']}`;
  const config = { endpoint, region: 'us-east-1', forcePathStyle: true };
  // The SDK adds a field to the credentials that it is given.
  const client = new S3({ ...config, credentials: { ...credentials } });
  await eventually(() => client.listBuckets({}));
  async function stop() {
    client.destroy();
    child.kill('SIGKILL');
    await once(child, 'exit').then(folder.remove);
    // No flag moves these.
    for (const part of PARTS)
      rmSync(`/tmp/seaweedfs-${part}-grpc-${ports[`-${part}.port.grpc`]}.sock`, { force: true });
  }
  return { endpoint, config, credentials, client, stop };
}
