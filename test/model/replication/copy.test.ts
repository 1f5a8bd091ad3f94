import { decide } from '../../../lib/model/agent/decide';
import { followsSource, passesClientsOn } from '../../../lib/model/agent/decide/copy';
import { situationOf } from '../../../lib/model/agent/decide/situation';
import { gateProgress } from '../../../lib/model/deploy/progress';
import type { CopyReport } from '../../../lib/model/replication/copy';
import { Quiet } from '../../../lib/model/replication/quiet';
import { parseCredentials } from '../../../lib/model/replication/source-cluster';
import type { Generation } from '../../../lib/model/state/record';
import { observation, present, record, reports, spec, status } from '../examples';

type Changes = NonNullable<Parameters<typeof observation>[0]>;

const started = {
  version: '3.5.30',
  settings: { quotaBytes: 2 ** 31 },
  acceptsClients: false,
  isCopy: true,
  takesReplay: true,
};
const level: CopyReport = { token: 'token', hasCaughtUp: true };
const request = present({
  format: 1,
  id: 'r1',
  generation: 1,
  lifeSeconds: 9,
  kind: 'cutover',
  timeoutSeconds: 9,
} as const);
const proven = { ...level, cutover: { id: 'r1', phase: 'done', revision: 42 } };

function copying(change: Changes = {}, generation: Partial<Generation> = {}) {
  return observation({
    spec: present({ ...spec(), sourceCluster: { endpoints: ['old:2379'] } }),
    record: present(
      record({ generation: { ...record().generation!, phase: 'forming', startsFrom: 'cluster', ...generation } }),
    ),
    note: { started },
    copy: level,
    ...change,
  });
}

describe('a copy', () => {
  test('stays closed though it is complete, until a cutover is both asked for and proven', () => {
    expect(decide(copying())).toEqual({ kind: 'idle' });
    expect(decide(copying({ request }))).toEqual({ kind: 'idle' });
    expect(decide(copying({ copy: proven }))).toEqual({ kind: 'idle' });
    expect(decide(copying({ request, copy: { ...proven, token: 'earlier' } }))).toEqual({ kind: 'idle' });
    expect(decide(copying({ request, copy: proven }))).toMatchObject({
      record: { generation: { phase: 'live', cutover: { id: 'r1', revision: 42 } } },
    });
  });

  test('is written to by its seed alone, and only while the record says that it is still a copy', () => {
    const follows = (...args: Parameters<typeof copying>) => followsSource(situationOf(copying(...args))!);
    const stale = copying().disk!.note;
    expect(follows()).toBe(true);
    expect(follows({}, { seedVolumeId: 'vol-1' })).toBe(false);
    expect(follows({}, { phase: 'live' })).toBe(false);
    expect(follows({ record: { state: 'unknown', reason: 'S3 is down' }, note: stale })).toBe(false);
  });

  test('has clients passed on from the cutover until etcd stops for its restart', () => {
    const cutOver = { phase: 'live', cutover: { id: 'r1', revision: 42 } } as const;
    const passes = (...args: Parameters<typeof copying>) => passesClientsOn(situationOf(copying(...args))!);
    expect([passes(), passes({}, cutOver), passes({ service: { state: 'stopped' } }, cutOver)]).toEqual([
      false,
      true,
      false,
    ]);
  });

  test('that is lost is made again, until three in a row never caught up', () => {
    const lost = (hasCaughtUp: boolean, lostCopies: number, hasRested = false) =>
      decide(
        copying(
          { copy: { ...level, hasCaughtUp, hasRested, trouble: { kind: 'lost', reason: 'Compacted.' } } },
          { lostCopies },
        ),
      );
    const again = { generation: { number: 2, token: 'fresh', lostCopies: 2 }, retiredTokens: ['token'] };
    expect(lost(false, 1)).toMatchObject({ record: again });
    expect(lost(false, 2)).toEqual({ kind: 'blocked', reason: 'Compacted. 3 copies in a row were lost.' });
    expect(lost(false, 2, true)).toMatchObject({ record: { generation: { lostCopies: 3 } } });
    expect(lost(true, 2)).toMatchObject({ record: { generation: { lostCopies: 0 } } });
  });

  test('that is given up has a joiner stop, rather than report that its etcd keeps exiting', () => {
    const joiner = observation({
      record: present(record({ retiredTokens: ['old'] })),
      note: { dataToken: 'old' },
      disk: { hasData: false },
      service: { state: 'crashing', reason: 'cannot fetch cluster info', forSeconds: 1 },
    });
    expect(decide(joiner)).toMatchObject({ kind: 'stopEtcd' });
  });

  test('passes the gate once it has caught up, and shows its work until then', () => {
    const progress = (seed: object) =>
      gateProgress(
        situationOf(copying())!,
        reports(...[0, 1, 2].map((i) => status(i, { acceptsClients: false, ...(i ? {} : seed) }))),
      );
    const work = { phase: 'catching up', done: 7, total: 9 };
    expect(progress({ copy: { ...level, hasCaughtUp: false }, work })).toMatchObject({ done: 8, total: 9, work });
    expect(progress({ copy: { ...level, token: 'earlier' } })).toMatchObject({ done: 8, total: 9 });
    expect(progress({ copy: level })).toMatchObject({ done: 9, total: 9 });
  });
});

test.each([
  ['a steady stream', 50, 60_000, 1_000],
  ['a write every 2 s', 2_000, 60_000, 4_000],
  ['a write a minute', 60_000, 300_000, 10_000],
  ['a stream that has hardly been watched', 50, 5_000, 10_000],
])('after %s, the silence that is needed', (_, everyMs, forMs, neededMs) => {
  const quiet = new Quiet(0);
  for (let atMs = everyMs; atMs <= forMs; atMs += everyMs) quiet.noteWrite(atMs);
  expect([quiet.neededMs, quiet.silentMs(forMs + 7)]).toEqual([neededMs, 7]);
});

describe("a source's secret", () => {
  const pem = `-----BEGIN CERTIFICATE-----\n${'A'.repeat(64)}\nBBBB\n-----END CERTIFICATE-----\n`;
  const two = pem + pem.replace('BBBB', 'CCCC');

  test.each(['\r\n', ' ', '\\n'])('may have its lines broken by %j', (lineBreak) => {
    const text = `\ufeff${JSON.stringify({ ca: two.replaceAll('\n', lineBreak), cert: '', key: null })}\r\n`;
    expect(parseCredentials(text)).toEqual({ ca: two });
  });

  test.each([
    ['hunter2', /must be JSON/],
    ['{"user":"root","pass":"hunter2"}', /has none of/],
    ['{"password":"hunter2"}', /both username and password/],
    [JSON.stringify({ cert: pem }), /both cert and key/],
    ['{"ca":"/etc/hunter2.pem"}', /PEM text itself/],
  ])('%s is refused, and not quoted', (text, message) => {
    expect(() => parseCredentials(text)).toThrow(message);
    expect(() => parseCredentials(text)).not.toThrow(/hunter2/);
  });
});
