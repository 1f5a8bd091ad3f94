import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ZodType } from 'zod';
import { decide } from '../../../lib/model/agent/decide';
import { BootConfig } from '../../../lib/model/machine/boot-config';
import { VolumeNote } from '../../../lib/model/machine/volume-note';
import { Drill } from '../../../lib/model/state/drill';
import { OperatorRequest } from '../../../lib/model/state/operator-request';
import { ClusterRecord } from '../../../lib/model/state/record';
import { Departure, Spec } from '../../../lib/model/state/spec';
import { MemberStatus } from '../../../lib/model/state/status';
import { observation, present, record } from '../examples';

// A running cluster wrote these. They are never edited: a new format gets a new folder.
const stored = (name: string) => JSON.parse(readFileSync(join(__dirname, '../../fixtures/state-v1', name), 'utf8'));

test.each([
  ['spec.json', Spec],
  ['record.json', ClusterRecord],
  ['status.json', MemberStatus],
  ['departure.json', Departure],
  ['note.json', VolumeNote],
  ['member.json', BootConfig],
])('%s of format 1 opens whole', (name, schema) => {
  expect(schema.parse(stored(name))).toEqual(stored(name));
});

describe('what restores and upgrades stored in format 1', () => {
  const directory = join(__dirname, '../../fixtures/operations-v1');
  const schemas: Record<string, ZodType> = {
    drill: Drill,
    record: ClusterRecord,
    request: OperatorRequest,
    spec: Spec,
  };

  test.each(readdirSync(directory))('%s opens whole', (name) => {
    const object = JSON.parse(readFileSync(join(directory, name), 'utf8'));
    expect(schemas[/^[a-z]+/.exec(name)![0]]!.parse(object)).toEqual(object);
  });
});

test('a member starts from a volume of format 1 alone', () => {
  const unknown = { state: 'unknown', reason: 'S3 is down' } as const;
  const note = VolumeNote.parse(stored('note.json'));
  const disk = { note, installedVersions: [note.record!.version] };
  const booted = observation({
    self: stored('member.json'),
    disk,
    spec: unknown,
    record: unknown,
    service: { state: 'stopped' },
  });
  expect(decide({ ...booted, local: undefined, members: undefined })).toEqual({
    kind: 'startEtcd',
    config: note.started,
  });
});

test('a writer keeps the fields that it does not know', () => {
  const claim = { member: 'a-0', volumeId: 'vol-0', purpose: 'restart' };
  const later = { ...record({ claim }), format: 2, novelty: 1, generation: { ...record().generation, novelty: 2 } };
  expect(decide(observation({ record: present(ClusterRecord.parse(later)) }))).toMatchObject({
    record: { format: 2, novelty: 1, generation: { novelty: 2 }, claim: undefined },
  });
});
