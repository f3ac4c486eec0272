import test from 'ava';
import fc from 'fast-check';
import { proxyFor } from '../../src/kube/http/proxy.js';
import { onceEach, warningsIn } from '../../src/kube/http/warnings.js';

const isDirect = (server, NO_PROXY) => !proxyFor(new URL(server), { HTTPS_PROXY: 'proxy.test:3128', NO_PROXY });

test('NO_PROXY means what it does to Go', (t) => {
  const cases = [
    ['https://api.corp.test', '', false],
    ['https://api.corp.test', '*', true],
    ['https://api.corp.test', 'a.test, CORP.test', true],
    ['https://api.corp.test', 'rp.test', false],
    ['https://api.corp.test', '*.corp.test', true],
    ['https://corp.test', '.corp.test', false],
    ['https://corp.test', 'corp.test:443', true],
    ['https://corp.test:6443', 'corp.test:443', false],
    ['https://corp.test', 'a.test corp.test', false],
    ['https://192.0.2.7', '192.0.2.7', true],
    ['https://192.0.2.7', '2.7', false],
    ['https://192.0.2.7:6443', '192.0.2.7:6443', true],
    ['https://192.0.2.7', '192.0.2.99/24', true],
    ['https://192.0.2.7', '192.0.2.8/29', false],
    ['https://192.0.2.7', '192.0.2.0/33,,/8,::/0', false],
    ['https://[2001:db8::7]', '2001:db8::/32', true],
    ['https://[2001:db8::7]', '2001:db8:0::7', true],
    ['https://[2001:db8::7]:6443', '[2001:db8::7]:6443', true],
    ['https://[2001:db8::7]', '2001:db8::8,0.0.0.0/0', false],
    ['https://localhost:6443', '', true],
    ['https://127.0.0.9', '', true],
    ['https://[::1]', '', true],
  ];
  for (const [server, noProxy, direct] of cases) t.is(isDirect(server, noProxy), direct, `${server} ${noProxy}`);
});

test('a CIDR exempts the addresses that share its prefix, and no others', (t) => {
  const dotted = (n) => [24, 16, 8, 0].map((shift) => (n >>> shift) & 255).join('.');
  const address = fc.integer({ min: 2 ** 31, max: 2 ** 32 - 1 });
  const agrees = (network, bit, bits) =>
    isDirect(`https://${dotted(network ^ (1 << bit))}`, `${dotted(network)}/${bits}`) === bit < 32 - bits;
  t.notThrows(() => fc.assert(fc.property(address, fc.nat(30), fc.nat(32), agrees), { seed: 16 }));
});

test('each scheme has its variable, in upper case first, and a bad one is not repeated', (t) => {
  const env = { HTTPS_PROXY: 'socks5://a', https_proxy: 'http://b', http_proxy: 'c:1' };
  t.is(proxyFor(new URL('https://x.test'), env).href, 'socks5://a');
  t.is(proxyFor(new URL('http://x.test'), env).href, 'http://c:1/');
  t.is(proxyFor(new URL('https://x.test'), { HTTP_PROXY: 'c:1' }), undefined);
  t.throws(() => proxyFor(new URL('https://x.test'), { HTTPS_PROXY: 'ftp://me:hunter2@a' }), {
    message: /^HTTPS_PROXY must be an http, https or socks5 URL, such as [^@]*$/,
  });
});

test("only the API server's own kind of warning is taken from a header, and the oldest are forgotten", (t) => {
  t.deepEqual(warningsIn('110 cache "stale", 299 - "a, \\"b\\"\t", 299 - "c"'), ['a, "b" ', 'c']);
  const told = [];
  const tell = onceEach((text) => told.push(text));
  for (let text = 0; text <= 1000; text++) tell(String(text));
  for (const text of ['1000', '1', '0']) tell(text);
  t.deepEqual(told.slice(1001), ['0']);
});
