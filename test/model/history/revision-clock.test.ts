import { RevisionClock } from '../../../lib/model/history/revision-clock';

function clockOf(...readings: [revision: number, askedAtMs: number, answeredAtMs?: number][]) {
  const clock = new RevisionClock();
  for (const [revision, askedAtMs, answeredAtMs = askedAtMs + 5] of readings)
    clock.note({ revision, askedAtMs, answeredAtMs });
  return clock;
}

test('a revision gets the time at which etcd was first seen past it, and is late if nobody had just looked', () => {
  const clock = clockOf([5, 0], [5, 25_000], [9, 25_300], [20, 90_000]);
  expect([5, 6, 9, 10, 21].map((revision) => clock.stamp(revision, 90_100))).toEqual([
    { atMs: 5, wasSeenLate: true },
    { atMs: 25_305 },
    { atMs: 25_305 },
    { atMs: 90_005, wasSeenLate: true, notBeforeMs: 25_300 },
    { atMs: 90_100 },
  ]);
  expect([0, 5, 9].map((revision) => clock.firstAfter(revision))).toEqual([5, 25_305, 90_005]);
});

test('an agent that thaws knows that what it reads is late, before its next look and if it froze in one', () => {
  const late = { atMs: 85_000, wasSeenLate: true, notBeforeMs: 100 };
  expect(clockOf([5, 100]).stamp(6, 85_000)).toEqual(late);
  expect(clockOf([5, 0], [5, 100, 84_999]).stamp(6, 85_000)).toEqual(late);
});

test('what it has forgotten, or saw before the time of day was set back, is late', () => {
  const clock = clockOf([5, 0], [6, 300], [7, 600]);
  clock.forgetUpTo(6);
  expect([clock.stamp(6, 700), clock.stamp(7, 700)]).toEqual([{ atMs: 605, wasSeenLate: true }, { atMs: 605 }]);
  expect(clockOf([5, 9_000], [6, 9_300], [6, 100]).stamp(6, 200)).toEqual({ atMs: 105, wasSeenLate: true });
});
