import { parseEndpoints } from '../../lib/model/endpoints';

test.each([
  ['10.0.0.5:2379', true, ['https://10.0.0.5:2379']],
  ['10.0.0.5:2379', false, ['http://10.0.0.5:2379']],
  ['HTTPS://Etcd.Example:2379/', false, ['https://etcd.example:2379']],
  ['etcd', false, ['http://etcd:2379']],
  ['https://etcd:443', false, ['https://etcd:443']],
  ['"http://a:1, http://b:2,"\r\n', false, ['http://a:1', 'http://b:2']],
  ['a:1,a:1/', false, ['http://a:1']],
  ['fd00::5', true, ['https://[fd00::5]:2379']],
  ['[fd00::5]:2479', true, ['https://[fd00::5]:2479']],
])('%j, with TLS %s', (text, secure, urls) => {
  expect(parseEndpoints(text, secure)).toEqual(urls);
});

test.each([
  [' , ', /at least one/],
  ['fd00::5:2379', /in brackets/],
  ['ftp://a:1', /not an endpoint/],
  ['http://a:1/v3', /not an endpoint/],
  ['a:port', /not an endpoint/],
  ['https://root:hunter2@a:1', /^Leave the login out of the endpoint, and give it separately.$/],
])('%j is refused', (text, message) => {
  expect(() => parseEndpoints(text, false)).toThrow(message);
});
