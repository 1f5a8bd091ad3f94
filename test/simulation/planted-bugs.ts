import { decide } from '../../lib/model/agent/decide';
import type { Observation } from '../../lib/model/agent/decide/observation';
import { amendRecord, configOf, situationOf } from '../../lib/model/agent/decide/situation';
import type { Step } from '../../lib/model/agent/decide/step';
import { round, type Round } from '../../lib/model/agent/round';
import { valueOf } from '../../lib/model/known';
import { peerUrl } from '../../lib/model/layout';
import { firstRecord, type ClusterRecord } from '../../lib/model/state/record';
import type { Invariant } from './invariants';
import type { Profile } from './profile';
import type { Judgement } from './world';

export interface PlantedBug {
  readonly judgement: Partial<Judgement>;
  readonly breaks: Invariant;
  /** The kind of run that shows it soonest. Only the unit tests use this, to be quick. */
  readonly showsIn: Partial<Profile>;
}

function deciding(choose: typeof decide): Partial<Judgement> {
  return { round: (memory, readings, now) => round(memory, readings, now, choose) };
}

/** The real `decide`, misled. */
function seeing(doctor: (observation: Observation) => Partial<Observation> | undefined): Partial<Judgement> {
  return deciding((observation) => decide({ ...observation, ...doctor(observation) }));
}

function seeingRecord(doctor: (record: ClusterRecord, observation: Observation) => ClusterRecord): Partial<Judgement> {
  return seeing((observation) => {
    const { record, disk } = observation;
    if (record.state !== 'present') return undefined;
    const value = doctor(record.value, observation);
    // Or it would do nothing but copy the doctored record to its volume.
    return { record: { ...record, value }, disk: disk && { ...disk, note: { ...disk.note, record: value } } };
  });
}

/** The real `decide`, overruled. */
function doing(swap: (step: Step, observation: Observation) => Step | false | undefined): Partial<Judgement> {
  return deciding((observation) => {
    const step = decide(observation);
    return swap(step, observation) || step;
  });
}

/** The real round, with its outcome changed. */
function amending(change: (judged: Round) => Partial<Round>): Partial<Judgement> {
  return {
    round(...given) {
      const judged = round(...given);
      return { ...judged, ...change(judged) };
    },
  };
}

const often = { size: 3, faultRate: 0.15, faultsDuringCreation: false, startsFrom: 'nothing', idleRate: 0 } as const;

const paired = { size: 1, followsCopy: true, hasAuth: false, idleRate: 0, faultKinds: [] } as const;

export const PLANTED_BUGS: Readonly<Record<string, PlantedBug>> = {
  'an error means absent': {
    judgement: seeing(({ spec, record }) =>
      spec.state === 'present' && record.state === 'unknown'
        ? { record: { state: 'present', value: firstRecord(spec.value) } }
        : undefined,
    ),
    breaks: 'unknown is not absent',
    showsIn: { ...often, faultsDuringCreation: true, operations: [], faultKinds: ['lost calls'] },
  },
  'take a busy etcd for a frozen one': {
    judgement: seeing(({ local, service }) => ({ isFrozen: !local && service.state === 'running' })),
    breaks: 'a sound member stays',
    showsIn: { ...often, operations: ['wait'], faultKinds: ['busy etcd'] },
  },
  "open a restore with the backup's clients": {
    judgement: seeing(() => ({ awaitsClients: false })),
    breaks: 'a restore lets nobody back in',
    showsIn: {
      ...often,
      size: 1,
      hasClients: true,
      version: '3.6.14',
      operations: ['restore'],
      faultKinds: ['lost calls'],
    },
  },
  'restart without checking quorum': {
    judgement: seeing(({ members, service }) =>
      service.state === 'running' ? { members: members?.map((each) => ({ ...each, healthy: true })) } : undefined,
    ),
    breaks: 'one disruption at a time',
    showsIn: { ...often, operations: ['settings'], faultKinds: ['reboot'] },
  },
  'restart without the claim': {
    judgement: doing(
      (step) =>
        step.kind === 'writeRecord' &&
        step.reason === 'the claim to restart' && { kind: 'stopEtcd', reason: 'at once' },
    ),
    breaks: 'one disruption at a time',
    showsIn: { size: 3, operations: [], faultKinds: [] },
  },
  'defragment without the claim': {
    judgement: doing(
      (step) => step.kind === 'writeRecord' && step.reason === 'the claim to defragment' && { kind: 'defragment' },
    ),
    breaks: 'one disruption at a time',
    showsIn: { size: 3, operations: ['wait'], faultKinds: ['fragmentation'] },
  },
  'no quorum means no cluster': {
    judgement: doing((step, observation) => {
      const situation = situationOf(observation);
      const token = situation?.record.generation?.token;
      if (!situation || !token || step.kind !== 'wait' || step.reason !== 'a quorum of the cluster to join') return;
      const peers = [{ name: situation.self.name, peerUrl: peerUrl(situation.self.address) }];
      return { kind: 'startEtcd', config: configOf(situation), bootstrap: { state: 'new', token, peers } };
    }),
    breaks: 'unknown is not absent',
    showsIn: { ...often, operations: ['wait'], faultKinds: ['data deleted'] },
  },
  "start the template's version": {
    judgement: doing((step, { spec }) => {
      const version = valueOf(spec)?.version;
      return step.kind === 'startEtcd' && version ? { ...step, config: { ...step.config, version } } : undefined;
    }),
    breaks: 'the record names the version',
    showsIn: { ...often, operations: ['version'], faultKinds: ['reboot'] },
  },
  'undo past the point of no return': {
    judgement: doing((step, observation) => {
      const record = valueOf(observation.record);
      const isUndone = record?.roll && record.roll.attempt !== valueOf(observation.spec)?.attempt;
      if (!isUndone || step.kind !== 'writeRecord' || step.record.version === record.version) return;
      return { ...step, record: { ...step.record, version: record.version } };
    }),
    breaks: 'no old binary on newer data',
    showsIn: {
      ...often,
      version: '3.5.33',
      operations: ['version'],
      faultKinds: ['cancellation', 'frozen agent'],
      faultRate: 0.03,
    },
  },
  'restore without a fence': {
    judgement: seeingRecord((record, { self }) => {
      const { restore, members } = record;
      const own = restore?.fenced.find(({ volumeId }) => volumeId === self.volumeId);
      const fenced = members.map(({ volumeId }) => ({ ...own, volumeId }));
      return restore && own ? { ...record, restore: { ...restore, fenced } } : record;
    }),
    breaks: 'one cluster serves',
    showsIn: { ...often, operations: ['restore'], faultKinds: ['S3 outage'] },
  },
  'restore without confirmation': {
    judgement: seeing(({ request }) =>
      request.state === 'present' && request.value.kind === 'restore'
        ? { request: { ...request, value: { ...request.value, confirmed: true } }, stackStatus: 'CREATE_COMPLETE' }
        : undefined,
    ),
    breaks: 'no write is lost',
    showsIn: { size: 1, operations: ['restore'], faultKinds: [] },
  },
  'recover from the least advanced disk': {
    judgement: seeingRecord((record, { self }) => {
      const { restore } = record;
      if (!restore?.fromDisks || restore.fenced.length < restore.candidates.length) return record;
      const fenced = restore.fenced.map((each) => ({ ...each, revision: each.revision && -each.revision }));
      return fenced.some(({ volumeId }) => volumeId === self.volumeId)
        ? { ...record, restore: { ...restore, fenced } }
        : record;
    }),
    breaks: 'no write is lost',
    showsIn: { ...often, size: 5, operations: ['wait'], faultKinds: ['reboot', 'data damaged'] },
  },
  'leave the record and not etcd': {
    judgement: seeing(({ members, departures, spec }) => {
      const stays = ({ address }: { address: string }) => valueOf(spec)?.members.some((m) => m.address === address);
      return departures.length > 0 ? { members: members?.filter((each) => stays(each) ?? true) } : undefined;
    }),
    breaks: 'a member leaves before it is deleted',
    showsIn: { size: 3, operations: ['rename'], faultKinds: [] },
  },
  'signal a rollback only when healthy': {
    judgement: amending(({ memory }) => {
      const groupWaiting = memory.deploy.groupWaiting && { ...memory.deploy.groupWaiting, sinceMs: Infinity };
      return { memory: { ...memory, deploy: { ...memory.deploy, groupWaiting } } };
    }),
    breaks: 'a rollback finishes',
    showsIn: { ...often, operations: ['machines'], faultKinds: ['cancellation'], rollbackOrder: 'reverse' },
  },
  'compare hashes that begin at different compactions': {
    judgement: {
      client: (client) => ({
        ...client,
        hash: async (revision) => ({
          ...(await client.hash(revision || (await client.quorumRead()))),
          compactRevision: 0,
        }),
      }),
    },
    breaks: 'a sound member stays',
    showsIn: { ...often, idleRate: 1, operations: ['wait', 'wait', 'wait'], faultKinds: ['etcd crash'] },
  },
  'a thawed shipper takes the time for that of the write': {
    judgement: {
      stamp: (clock, ...given) => ({ atMs: clock.stamp(...given).atMs, wasSeenLate: false, notBeforeMs: undefined }),
    },
    breaks: 'a moment is exact or refused',
    showsIn: { ...often, size: 1, operations: ['wait'], faultKinds: ['frozen agent'] },
  },
  'keep the access as it was when staged': {
    judgement: seeingRecord((record) =>
      record.restore ? { ...record, restore: { ...record.restore, keepsAccessFor: undefined } } : record,
    ),
    breaks: 'a restore lets nobody back in',
    showsIn: { ...often, operations: ['restore'], faultKinds: [] },
  },
  'lift a fence that the cutover rests on': {
    judgement: amending(({ situation, duties }) => {
      const id = situation?.record.generation?.cutover?.id;
      return id
        ? { duties: { ...duties, lift: { key: id, terms: { situation, fence: { id, on: 'source' }, isOwn: true } } } }
        : {};
    }),
    breaks: 'the source takes no write',
    showsIn: { ...often, startsFrom: 'cluster', operations: [], faultKinds: [] },
  },
  "lift a primary's fence because the command has ended": {
    judgement: doing((_, observation) => {
      const situation = situationOf(observation);
      const fence = situation?.record.fence;
      if (!situation || !fence?.switchover || fence.isGivenUp || situation.request || situation.missingState)
        return undefined;
      return amendRecord(situation, { fence: { ...fence, isGivenUp: true } }, 'that the fence is given up');
    }),
    breaks: 'one side is writable',
    showsIn: paired,
  },
  'never look for a successor': {
    judgement: seeing(({ succession }) => ({ succession: { ...succession, holdsOpening: false, word: undefined } })),
    breaks: 'one side is writable',
    showsIn: paired,
  },
  'take over with no ruling': {
    judgement: seeing(({ succession, record }) =>
      valueOf(record)?.promotion
        ? { succession: { ...succession, ruling: { outcome: 'taken', revision: 0 } } }
        : undefined,
    ),
    breaks: 'one side is writable',
    showsIn: paired,
  },
  'found a restored cluster with the users that were staged': {
    judgement: doing((step, { record }) => {
      const { generation, restore } = valueOf(record) ?? {};
      return step.kind === 'keepAccess' && !restore && { kind: 'adoptStaged', token: generation!.token };
    }),
    breaks: 'a restore lets nobody back in',
    showsIn: { ...often, operations: ['restore', 'restore'], faultKinds: [] },
  },
  'ship nothing, and say nothing of it': {
    judgement: amending(({ memory, duties }) => ({
      duties: { ...duties, ship: undefined },
      memory: { ...memory, news: {} },
    })),
    breaks: 'healthy is true',
    showsIn: { ...often, operations: ['wait', 'wait', 'wait'], faultKinds: [] },
  },
  'never promote a learner': {
    judgement: doing((step) => step.kind === 'promoteLearner' && { kind: 'idle' }),
    breaks: 'a calm deploy succeeds',
    showsIn: { size: 3, operations: [], faultKinds: [] },
  },
  'never heal': {
    judgement: doing(
      (step) => step.kind === 'removeMember' && /its data is gone/.test(step.reason) && { kind: 'idle' },
    ),
    breaks: 'the cluster converges',
    showsIn: { size: 3, operations: ['replace'], faultKinds: [] },
  },
};
