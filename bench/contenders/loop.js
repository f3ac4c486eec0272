/** The limit: Troupe's requests from a bare HTTP/2 loop, with no cache, no watch and no Lease. */
import { readFileSync } from 'node:fs';
import { connect } from 'node:http2';

const IN_FLIGHT = 32;
const [server, token, fenced] = process.argv.slice(2);
const session = connect(server, { ca: readFileSync(process.env.BENCH_CA_FILE), maxSessionMemory: 256 });
const fence = fenced && {
  'impersonate-user': 'system:serviceaccount:troupe-system:troupe',
  'impersonate-extra-troupe.dev%2fshard': '0',
  'impersonate-extra-troupe.dev%2fepoch': '1000000',
  'impersonate-extra-troupe.dev%2ftenure': 'probe.1',
};

function send(headers, body, onText) {
  const stream = session.request({ authorization: `Bearer ${token}`, ...headers });
  return new Promise((resolve, reject) => {
    stream.on(
      'response',
      ({ ':status': status }) => status < 300 || reject(new Error(`${headers[':path']}: ${status}`)),
    );
    stream.on('close', resolve).end(body);
    if (onText) stream.setEncoding('utf8').on('data', onText);
    else stream.resume();
  });
}

export async function get(path) {
  let text = '';
  await send({ ':path': path }, undefined, (chunk) => (text += chunk));
  return JSON.parse(text);
}

/** The reply is thrown away. */
export function patch(path, type, body) {
  return send(
    { ':method': 'PATCH', ':path': path, 'content-type': `application/${type}`, ...fence },
    JSON.stringify(body),
  );
}

export function createChild(path, controller, { apiVersion, kind, metadata: { name, uid } }, child) {
  const metadata = {
    ...child.metadata,
    labels: {
      ...child.metadata.labels,
      'troupe.dev/owner': uid.replaceAll('-', ''),
      'troupe.dev/controller': controller,
    },
    ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
  };
  const query = `fieldValidation=Strict&fieldManager=troupe%2F${controller}`;
  return send(
    { ':method': 'POST', ':path': `${path}?${query}`, 'content-type': 'application/json', ...fence },
    JSON.stringify({ ...child, metadata }),
  );
}

export async function forEachIn(path, work) {
  const pending = (await get(path)).items.values();
  const worker = async () => {
    for (const item of pending) await work(item);
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, worker));
}
