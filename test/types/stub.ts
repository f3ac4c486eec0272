import type { KubeObject } from '../../dist/api/types.js';
import type { Store } from '../../dist/kube/cache/store.js';

declare const store: Store;
declare function needsBody(object: KubeObject): void;

const entry = store.get('shop/settings')!;
// @ts-expect-error It may be a stub.
needsBody(entry.object);
if (entry.whole) needsBody(entry.object);
