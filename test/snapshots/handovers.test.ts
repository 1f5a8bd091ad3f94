import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Handovers } from '../../lib/snapshots/handovers';

// A running pair wrote these. They are never edited: a new format gets a new folder.
const stored = (name: string) => readFileSync(join(__dirname, '../fixtures/handovers-v1', `${name}.json`), 'utf8');

function holding(name: string, text: string): Handovers {
  const store = {
    url: (key: string) => `s3://vault/${key}`,
    readText: async (key: string) => (key === `etcd/handovers/east/${name}` ? { value: text, etag: '1' } : undefined),
    create: () => Promise.reject(new Error('it is only read')),
  };
  return new Handovers(store as never, 'etcd/', 'east');
}

test.each([
  ['offer', 'id.offer.json', (each: Handovers) => each.offerOf('id')],
  ['ruling-kept', 'id.ruling.json', (each: Handovers) => each.rulingOf('id')],
  ['ruling-taken', 'id.ruling.json', (each: Handovers) => each.rulingOf('id')],
  ['tenure', 'tenure-2.json', (each: Handovers) => each.successionOf(2)],
])('%s of format 1 opens whole', async (fixture, name, read) => {
  expect(await read(holding(name, stored(fixture)))).toEqual(JSON.parse(stored(fixture)));
});

test('a standby that registered in format 1 is known', async () => {
  expect(await holding('standby.json', stored('standby')).hasStandby()).toBe(true);
  expect(await holding('tenure-2.json', stored('tenure')).hasStandby()).toBe(false);
});

test('a damaged ruling is an error, and never taken for none', async () => {
  await expect(holding('id.ruling.json', '{"outcome":').rulingOf('id')).rejects.toThrow(
    's3://vault/etcd/handovers/east/id.ruling.json is damaged',
  );
});
