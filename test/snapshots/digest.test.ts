import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { DigestCheck } from '../../lib/snapshots/digest';
import { inChunks, withBitFlipped } from '../support/chunks';
import { fakeSnapshot, metaPage } from '../support/fake-snapshot';

const snapshot = fakeSnapshot(1024, (count) => Buffer.alloc(count, 'page'));
const verify = (bytes: Buffer, cuts?: number[]) => buffer(new DigestCheck().verify(inChunks(bytes, cuts)));
const problemOf = (bytes: Buffer) =>
  verify(bytes).then(
    () => 'none',
    ({ problem }) => problem,
  );

test('a whole snapshot passes unchanged, however it is cut into chunks', async () => {
  const nearTheEnd = fc.integer({ min: 1000, max: snapshot.length });
  const property = fc.asyncProperty(fc.array(fc.oneof(fc.nat(), nearTheEnd)), async (cuts) => {
    const check = new DigestCheck();
    expect((await buffer(check.verify(inChunks(snapshot, cuts)))).equals(snapshot)).toBe(true);
    expect(check.result).toEqual({ bytes: 1056, sha256: snapshot.toString('hex', 1024) });
  });
  await fc.assert(property, { seed: 1 });
});

test('every missing end is refused by its cause', async () => {
  for (let length = 0; length < snapshot.length; length++) {
    const problem = { 0: 'empty', 1024: 'no-digest' }[length] ?? 'cut-short';
    expect([length, await problemOf(snapshot.subarray(0, length))]).toEqual([length, problem]);
  }
  await expect(verify(snapshot.subarray(0, 600))).rejects.toThrow('it is cut short: it has 600 of 1056 bytes');
});

test('every flipped bit is damage, unless it hides what the file is', async () => {
  for (let at = 0; at < snapshot.length; at++) {
    const problem = at >= 16 && at < 20 ? 'not-a-snapshot' : 'damaged';
    expect([at, await problemOf(withBitFlipped(snapshot, at, at % 8))]).toEqual([at, problem]);
  }
});

test("a member's own file, which is longer than its data, has no digest", async () => {
  expect(await problemOf(Buffer.concat([snapshot.subarray(0, 1024), Buffer.alloc(4096)]))).toBe('no-digest');
});

test.each([
  ['not-a-snapshot', Buffer.from('<html>')],
  ['too-large', metaPage(2 ** 29 + 1)],
])('an endless stream is refused as %s at its start, and closed', async (problem, start) => {
  let closed = false;
  async function* endless() {
    try {
      for (yield start; ;) yield Buffer.alloc(4096);
    } finally {
      closed = true;
    }
  }
  await expect(new DigestCheck().verify(endless()).next()).rejects.toMatchObject({ problem });
  expect(closed).toBe(true);
});
