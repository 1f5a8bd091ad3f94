import { Past } from '../../../lib/history/reading/past';
import { timelineOf } from '../../../lib/history/reading/timeline';
import { PointInTime } from '../../../lib/history/point-in-time';
import { stemOf } from '../../../lib/model/snapshots/names';
import type { Store } from '../../../lib/snapshots/store';
import { segmentName } from '../../../lib/model/history/segments';
import { msOf, taken, timeOf } from '../../model/history/examples';

const SEGMENTS = 260_000;
const PER_HOUR = 360;
const MIDDLE = 360 * PER_HOUR;

/** A month of segments, each of one revision, with a snapshot an hour. It pages as S3 does, and has only names. */
function month() {
  const keyOf = (revision: number) => {
    const span = { first: revision, last: revision, firstAtMs: msOf(revision), lastAtMs: msOf(revision) };
    return `${segmentName('', { ...span, clusterId: 'c1', kind: 'changes' })}.zst`;
  };
  const manifests = new Map(
    Array.from({ length: SEGMENTS / PER_HOUR }, (_, hour) => taken(hour * PER_HOUR).manifest).map((each) => [
      stemOf(1, each),
      each,
    ]),
  );
  const counted = { listed: 0 };
  const store = {
    url: (key: string) => key,
    entries: async () =>
      [...manifests.keys()].flatMap((stem) => ['.json', '.db.zst'].map((suffix) => ({ key: stem + suffix, bytes: 1 }))),
    readText: async (key: string) => ({ value: JSON.stringify(manifests.get(key.replace('.json', ''))) }),
    async *pagesOfKeys(_: string, after: string) {
      for (let first = Math.max(1, Number(after.slice(-19))); first <= SEGMENTS; first += 1000) {
        counted.listed += 1000;
        yield Array.from({ length: 1000 }, (_, index) => keyOf(first + index));
      }
    },
  };
  return { place: { store: store as unknown as Store, prefix: '' }, counted };
}

beforeAll(() => jest.spyOn(Date, 'now').mockReturnValue(msOf(SEGMENTS)));

test('with a month of segments, an hour of history takes one page of the listing', async () => {
  const { place, counted } = month();
  const period = { sinceMs: msOf(MIDDLE + 100), untilMs: msOf(MIDDLE + 100 + PER_HOUR) };

  const { missing } = await timelineOf(new Past(place, { identities: [] }), period, () => true);

  expect([counted.listed, missing]).toEqual([1000, []]);
});

test.each([{ at: timeOf(MIDDLE + 100) }, { revision: MIDDLE + 100 }])('and so does %j', async (moment) => {
  const { place, counted } = month();

  const { snapshot } = await PointInTime.find(place, moment, { isForReading: true });

  expect([counted.listed, snapshot.manifest?.revision]).toEqual([1000, MIDDLE]);
});
