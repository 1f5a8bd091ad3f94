import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { Unarchiver } from '../../lib/snapshots/archive';
import { DigestCheck } from '../../lib/snapshots/digest';
import { BadFileError, unseal, WrongKeyError, type SnapshotIdentity } from '../../lib/snapshots/file-format';
import { inChunks, withBitFlipped } from './chunks';

export const fixture = (path: string) => readFileSync(join(__dirname, '../fixtures', path));

/** Opens every encrypted fixture. */
export const IDENTITY = /AGE-SECRET-KEY-\w+/.exec(fixture('snapshot-v1/identity.txt').toString())![0];

/** Of the snapshot inside the fixtures of `snapshot-frames-v1` and `other-tools`. */
export const FIXTURE_SHA256 = '6e9123524ce7637cacfd237d259060865189864b133a08d3dd4d298ef71b151a';

export function unsealed(file: Buffer, identities: SnapshotIdentity[] = [IDENTITY], cuts?: number[]): Promise<Buffer> {
  return buffer(unseal(inChunks(file, cuts), identities));
}

/** The same, and taken out of its archive. */
export function opened(file: Buffer): Promise<Buffer> {
  return buffer(new Unarchiver().open(unseal(inChunks(file), [IDENTITY])));
}

/** The snapshot's digest, or the kind of refusal. Any other error is thrown. */
export async function outcomeOf(file: Buffer, cuts?: number[]): Promise<string> {
  const check = new DigestCheck();
  try {
    for await (const chunk of check.verify(new Unarchiver().open(unseal(inChunks(file, cuts), [IDENTITY])))) void chunk;
    return check.result.sha256;
  } catch (error) {
    if (error instanceof BadFileError) return error.problem;
    if (error instanceof WrongKeyError) return 'wrong-key';
    throw error;
  }
}

/** Declares the tests that a file of any format must pass. It must hold the snapshot of `FIXTURE_SHA256`. */
export function testBadCopiesOf(name: string, load: () => Buffer): void {
  const settings = { seed: 4, numRuns: 30 };
  // Headers and trailers are a small part of a file, and most of what can go wrong.
  const places = ({ length }: Buffer) =>
    fc.oneof(
      fc.noBias(fc.nat(length - 1)),
      fc.noBias(fc.nat(250)),
      fc.nat(200).map((back) => length - 1 - back),
    );

  test(`${name} opens however it is cut into chunks`, async () => {
    const file = load();
    const property = fc.asyncProperty(fc.array(places(file)), async (cuts) => {
      expect(await outcomeOf(file, cuts)).toBe(FIXTURE_SHA256);
    });
    await fc.assert(property, { ...settings, numRuns: 10 });
  });

  test(`${name} with its end missing is cut short`, async () => {
    const file = load();
    // A few bytes do not show what the file was.
    const lengths = places(file).filter((length) => length >= 24);
    const property = fc.asyncProperty(lengths, async (length) => {
      expect(await outcomeOf(file.subarray(0, length))).toBe('cut-short');
    });
    await fc.assert(property, { ...settings, examples: [[file.length - 1]] });
  });

  test(`${name} with a flipped bit is refused, or the bit was of no account`, async () => {
    const file = load();
    const outcomes = new Set<string>();
    const property = fc.asyncProperty(places(file), fc.nat(7), async (at, bit) => {
      outcomes.add(await outcomeOf(withBitFlipped(file, at, bit)));
    });
    await fc.assert(property, settings);
    const refusals = ['damaged', 'cut-short', 'not-a-snapshot', 'too-large'];
    const allowed = [...refusals, name.endsWith('.age') ? 'wrong-key' : FIXTURE_SHA256];
    expect([...outcomes].filter((outcome) => !allowed.includes(outcome))).toEqual([]);
    expect(outcomes).toContain('damaged');
  });
}
