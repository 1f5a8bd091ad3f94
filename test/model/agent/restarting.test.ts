// What an agent does beside a stop or a start of its etcd.
import { situationOf } from '../../../lib/model/agent/decide/situation';
import type { Step } from '../../../lib/model/agent/decide/step';
import { tendAfterStep, tendBeforeStep } from '../../../lib/model/agent/duties';
import { tendSuccession } from '../../../lib/model/agent/duties/succession';
import { statusOf } from '../../../lib/model/agent/report';
import { conclude, FIRST_MEMORY } from '../../../lib/model/agent/round';
import { member, observation, present, record, spec } from '../examples';

const now = { steadyMs: 0, wallMs: 0 };
const IDLE: Step = { kind: 'idle' };
const STOP: Step = { kind: 'stopEtcd', reason: 'to restart it as the record says' };

function roundOf(step: Step, seen: ReturnType<typeof observation>, running: object) {
  const situation = situationOf(seen)!;
  const jobs = { running, ended: {} };
  const succession = { watch: { tenure: 0, sinceMs: 0, isReturning: false, hasLooked: true } };
  const findings = tendBeforeStep({ succession }, situation, jobs, now);
  const occasion = { situation, jobs, now, ableSinceMs: findings.memory.ableSinceMs };
  const { memory: chores, news, duties, action } = tendAfterStep(findings, step, occasion);
  const round = { memory: { ...FIRST_MEMORY, chores, news }, observation: seen, situation, step, action, duties };
  return { duties, status: statusOf(conclude(round, { state: 'done' }, now), { name: 'a-0' }) };
}

describe('just after a cutover', () => {
  const opened = record({ generation: { ...record().generation!, cutover: { id: 'r1', revision: 5 } } });
  const taking = (step: Step, acceptsClients = false) => {
    const started = { version: '3.5.30', settings: spec().settings, acceptsClients };
    const seen = observation({ record: present(opened), note: { started } });
    return roundOf(step, seen, { door: { progress: { isOpen: true } } });
  };

  test('an agent passes clients on to etcd, and says that a restart is still to come', () => {
    const { duties, status } = taking(IDLE);
    expect(duties.door).toBeDefined();
    expect(status).toMatchObject({ acceptsClients: true, waitingFor: expect.stringContaining('restart') });
    expect(taking(IDLE, true).status).toMatchObject({ acceptsClients: true, waitingFor: undefined });
  });

  test('it takes no connection while etcd stops, so that a client goes on to the next address', () => {
    const { duties, status } = taking(STOP);
    expect([duties.door, status.acceptsClients]).toEqual([undefined, false]);
  });
});

test('a shipper that stops its etcd leaves the log to the others, if they go on', () => {
  const logged = present({ ...spec(), snapshots: { ...spec().snapshots, changeLogSeconds: 10 } });
  const ships = (step: Step, members = [member(0), member(1), member(2)]) => {
    const seen = observation({ spec: logged, members });
    const look = roundOf(IDLE, seen, {}).duties.look;
    return (
      roundOf(step, seen, { look: { ...look, progress: { shipped: 1, writeSinceMs: 0 } } }).duties.ship !== undefined
    );
  };

  expect([ships(IDLE), ships(STOP)]).toEqual([true, false]);
  expect([ships({ ...STOP, isOneOfAll: true } as Step), ships(STOP, [member(0)])]).toEqual([true, true]);
});

test("a primary's member that cannot read its backups tries for ten seconds before it starts etcd, and no longer", () => {
  const roundIn = (state: 'stopped' | 'running', steadyMs: number, running: object) => ({
    situation: situationOf(observation({ service: { state } }))!,
    jobs: { running, ended: {} },
    now: { ...now, steadyMs },
  });
  const isHeldAt = (steadyMs: number, hasRead: boolean, atFirst: 'stopped' | 'running' = 'stopped') => {
    const { memory } = tendSuccession({}, roundIn(atFirst, 0, {}));
    const watchSuccession = { terms: { tenure: 0 }, progress: { hasLooked: true, hasRead } };
    return tendSuccession(memory, roundIn('stopped', steadyMs, { watchSuccession })).view.holdsOpening;
  };

  expect([isHeldAt(100, true), isHeldAt(9_000, false), isHeldAt(10_000, false)]).toEqual([false, true, false]);
  // It only restarts.
  expect(isHeldAt(100, false, 'running')).toBe(false);
});
