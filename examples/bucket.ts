/**
 * Gives each Bucket an S3 bucket, with the access key in the Secret that it names. The bucket goes with the object, once
 * it is empty. The annotation `adopt.troupe.dev/main` hands the object one that exists, and that one stays.
 *
 *   npm install @aws-sdk/client-s3
 *   troupe run --controllers examples/bucket.ts --bucket-region eu-west-1
 */
import { type BucketLocationConstraint, S3, type S3ClientConfig } from '@aws-sdk/client-s3';
import {
  defineController,
  defineExternal,
  defineResource,
  type DriverCall,
  Secret,
  TerminalError,
  z,
} from 'kube-troupe';

const settings = z.object({
  versioning: z.boolean().default(false).describe('Whether old versions of files are kept.'),
});

export const Bucket = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Bucket',
  spec: settings.extend({ credentials: z.string().min(1).describe('A Secret with accessKeyId and secretAccessKey.') }),
  status: z.object({ name: z.string() }),
});

type Call = DriverCall<S3ClientConfig>;

/** Troupe tries again itself, within the rate, so the SDK does not. */
async function withS3<T>(call: Call, use: (s3: S3, options: { abortSignal: AbortSignal }) => Promise<T>): Promise<T> {
  const { accessKeyId, secretAccessKey } = call.credentials;
  if (!accessKeyId || !secretAccessKey) throw new TerminalError('the Secret needs accessKeyId and secretAccessKey');
  const s3 = new S3({ ...call.setup, credentials: { accessKeyId, secretAccessKey }, maxAttempts: 1 });
  try {
    return await use(s3, { abortSignal: call.signal });
  } catch (error) {
    throw (error as Error).name === 'SlowDown' ? Object.assign(error as Error, { retryAfter: 1000 }) : error;
  } finally {
    s3.destroy();
  }
}

function unlessAbsent(error: Error): undefined {
  if (error.name !== 'NoSuchBucket') throw error;
}

function setVersioning(Bucket: string, versioning: boolean, call: Call): Promise<unknown> {
  const VersioningConfiguration = { Status: versioning ? 'Enabled' : 'Suspended' } as const;
  return withS3(call, (s3, options) => s3.putBucketVersioning({ Bucket, VersioningConfiguration }, options));
}

export const S3Bucket = defineExternal({
  name: 's3-bucket',
  spec: settings,
  rate: { perSecond: 50 },
  grace: 5000,
  observe: async (Bucket, call: Call) => {
    const found = await withS3(call, (s3, options) => s3.getBucketVersioning({ Bucket }, options)).catch(unlessAbsent);
    return found && { versioning: found.Status === 'Enabled' };
  },
  // The names of buckets are global. With the key in it, this one is nobody else's.
  id: (_, { owner, key }) => `${owner.name.replaceAll('.', '-').slice(0, 30)}-${key}`,
  find: async (key, call) => {
    const { Buckets = [] } = await withS3(call, (s3, options) => s3.listBuckets({}, options));
    return Buckets.flatMap(({ Name }) => (Name?.endsWith(key) ? Name : []));
  },
  async create({ versioning }, call) {
    const region = call.setup.region as BucketLocationConstraint | 'us-east-1';
    const place = region === 'us-east-1' ? {} : { CreateBucketConfiguration: { LocationConstraint: region } };
    await withS3(call, (s3, options) => s3.createBucket({ Bucket: call.id, ...place }, options));
    if (versioning) await setVersioning(call.id, true, call);
  },
  update: (id, { versioning }, call) => setVersioning(id, versioning, call),
  delete: (Bucket, call) => withS3(call, (s3, options) => s3.deleteBucket({ Bucket }, options)).catch(unlessAbsent),
});

export default defineController({
  name: 'bucket',
  for: Bucket,
  reads: [Secret],
  owns: [S3Bucket],
  options: z.object({
    region: z.string().default('us-east-1'),
    endpoint: z.url().optional().describe('an S3 server other than that of AWS'),
  }),
  setup: ({ options }): S3ClientConfig => ({ ...options, forcePathStyle: Boolean(options.endpoint) }),

  async sync({ spec }, ctx) {
    const credentials = await ctx.get(Secret, { name: spec.credentials });
    // Adopting is safe here: the object's own credentials decide which buckets it can reach.
    const { id } = await ctx.manage(S3Bucket, 'main', { versioning: spec.versioning }, { credentials, adopt: true });
    ctx.setStatus({ name: id });
  },
});
