import { isLogged, needsBridge, resumePoint } from '../../../lib/model/history/shipping';
import { segment } from './examples';

test('a log begins after a snapshot, and then goes on from its own end', () => {
  expect(resumePoint(undefined, 50, [])).toBe(50);
  expect(resumePoint(undefined, 50, [segment(11, 30)])).toBe(30);
  expect([20, 40].map((shipped) => resumePoint(shipped, 50, [segment(11, 30)]))).toEqual([30, 40]);
});

test('a gap needs a snapshot unless it has one, or has been filled to its end', () => {
  const gaps = [{ first: 31, last: 40 }];
  expect([undefined, 39, 40].map((snapshot) => needsBridge(gaps, [], snapshot))).toEqual([true, true, false]);
  expect([39, 40].map((last) => needsBridge(gaps, [segment(31, last)], 10))).toEqual([true, false]);
});

test('the last revision is logged by a segment that has it, or needs none after a snapshot that does', () => {
  expect([29, 30].map((last) => isLogged(30, [segment(11, last)], 10))).toEqual([false, true]);
  expect(isLogged(30, [], 30)).toBe(true);
});
