import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { DigestCheck } from '../../lib/snapshots/digest';

const withDigest = (body: Uint8Array) => Buffer.concat([body, createHash('sha256').update(body).digest()]);

function verify(bytes: Buffer, cuts: number[] = []) {
  const edges = [0, ...cuts.map((cut) => cut % (bytes.length + 1)).sort((a, b) => a - b), bytes.length];
  return buffer(new DigestCheck().verify(Readable.from(edges.slice(1).map((end, i) => bytes.subarray(edges[i], end)))));
}

const snapshots = fc.uint8Array({ minLength: 1, maxLength: 300, size: 'max' }).map(withDigest);

test('a whole snapshot passes unchanged, however it is cut into chunks', async () => {
  const property = fc.asyncProperty(snapshots, fc.array(fc.nat()), async (snapshot, cuts) => {
    expect((await verify(snapshot, cuts)).equals(snapshot)).toBe(true);
  });
  await fc.assert(property, { seed: 1 });
});

test('any flipped bit and any missing end is refused', async () => {
  const property = fc.asyncProperty(snapshots, fc.nat(), async (snapshot, place) => {
    const at = place % snapshot.length;
    await expect(verify(snapshot.subarray(0, at))).rejects.toThrow(/cut short or damaged/);
    await expect(verify(Buffer.from(snapshot).fill(snapshot[at]! ^ 1, at, at + 1))).rejects.toThrow(
      /cut short or damaged/,
    );
  });
  await fc.assert(property, { seed: 1 });
});
