import { situationOf } from '../../../lib/model/agent/decide/situation';
import type { Step } from '../../../lib/model/agent/decide/step';
import { tendAfterStep, tendBeforeStep } from '../../../lib/model/agent/duties';
import { statusOf } from '../../../lib/model/agent/report';
import { conclude, FIRST_MEMORY } from '../../../lib/model/agent/round';
import { observation, present, record, spec } from '../examples';

const now = { steadyMs: 0, wallMs: 0 };
const opened = record({ generation: { ...record().generation!, cutover: { id: 'r1', revision: 5 } } });

/** A round just after a cutover, in which the member takes this step. */
function roundOf(step: Step, acceptsClients = false) {
  const started = { version: '3.5.30', settings: spec().settings, acceptsClients };
  const seen = observation({ record: present(opened), note: { started } });
  const situation = situationOf(seen)!;
  const jobs = { running: { door: { progress: { isOpen: true } } }, ended: {} } as any;
  const findings = tendBeforeStep(
    { succession: { watch: { tenure: 0, sinceMs: 0, hasLooked: true } } },
    situation,
    jobs,
    now,
  );
  const { memory: chores, news, duties, action } = tendAfterStep(findings, step, { situation, jobs, now });
  const round = { memory: { ...FIRST_MEMORY, chores, news }, observation: seen, situation, step, action, duties };
  return { duties, status: statusOf(conclude(round, { state: 'done' }, now), { name: 'a-0' }) };
}

test('an agent passes clients on to etcd, and says that a restart is still to come', () => {
  const { duties, status } = roundOf({ kind: 'idle' });
  expect(duties.door).toBeDefined();
  expect(status).toMatchObject({ acceptsClients: true, waitingFor: expect.stringContaining('restart') });
  expect(roundOf({ kind: 'idle' }, true).status).toMatchObject({ acceptsClients: true, waitingFor: undefined });
});

test('it takes no connection while etcd stops, so that a client goes on to the next address', () => {
  const { duties, status } = roundOf({ kind: 'stopEtcd', reason: 'to restart it as the record says' });
  expect(duties.door).toBeUndefined();
  expect(status.acceptsClients).toBe(false);
});
