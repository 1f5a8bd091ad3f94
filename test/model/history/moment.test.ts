import { parseTime } from '../../../lib/model/history/moment';

test.each([
  '2026-03-01T14:05:00Z',
  ' 2026-03-01t14:05z\r\n',
  '\ufeff2026-03-01 14:05:00 UTC',
  '2026-03-01 15:05 +01:00',
  '2026-03-01T19:35:00+0530',
  '2026-03-01 09:05:00,000000400-05',
])('%j is one time', (text) => {
  expect(parseTime(text)).toBe('2026-03-01T14:05:00.000Z');
});

test('a fraction is cut, so that the time is never later than the one that was typed', () => {
  expect(parseTime('2026-03-01T14:05:00.9999Z')).toBe('2026-03-01T14:05:00.999Z');
  expect(parseTime('Latest')).toBe('latest');
});

test.each([
  ['2026-03-01 14:05', /UTC or local/],
  ['2026-03-01', /a date and a time/],
  ['03/01/2026 14:05Z', /a date and a time/],
  ['2026-03-01 14:05 CST', /a date and a time/],
  ['1772373900', /a date and a time/],
  ['2026-02-30T14:05Z', /no such time/],
  ['2026-03-01T25:05Z', /no such time/],
])('%j is refused', (text, message) => {
  expect(() => parseTime(text)).toThrow(message);
});
