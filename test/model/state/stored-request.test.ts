import { liveRequest, REQUEST_LIFE_SECONDS } from '../../../lib/model/state/stored-request';

test.each(['', '{"kind', 'null', '[]', '{"lifeSeconds":"long"}'])(
  '%j is damaged until the usual life is up',
  (text) => {
    expect(() => liveRequest(text, REQUEST_LIFE_SECONDS - 1)).toThrow();
    expect(liveRequest(text, REQUEST_LIFE_SECONDS)).toBeUndefined();
  },
);

test('a request of an unknown kind lives as long as it says', () => {
  const heading = { id: 'one', kind: 'promote', lifeSeconds: 600 };
  expect(liveRequest(JSON.stringify(heading), 599)).toEqual(heading);
  expect(liveRequest(JSON.stringify(heading), 600)).toBeUndefined();
});
