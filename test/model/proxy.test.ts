import { proxyFor } from '../../lib/model/proxy';

const S3 = new URL('https://bucket.s3.eu-west-1.amazonaws.com');

test.each<[Record<string, string>, string | undefined]>([
  [{ HTTPS_PROXY: 'proxy:3128' }, 'http://proxy:3128'],
  [{ HTTPS_PROXY: 'http://upper', https_proxy: 'http://lower' }, 'http://lower'],
  [{ HTTP_PROXY: 'http://plain' }, undefined],
  [{ HTTPS_PROXY: '' }, undefined],
  [{ HTTPS_PROXY: 'http://proxy', NO_PROXY: 'localhost, AmazonAWS.com' }, undefined],
  [{ HTTPS_PROXY: 'http://proxy', no_proxy: '.amazonaws.com' }, undefined],
  [{ HTTPS_PROXY: 'http://proxy', NO_PROXY: '*' }, undefined],
  [{ HTTPS_PROXY: 'http://proxy', NO_PROXY: 'aws.com,' }, 'http://proxy'],
])('with %j the proxy is %s', (env, proxy) => {
  expect(proxyFor(S3, env)).toBe(proxy);
});
