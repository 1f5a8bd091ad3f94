import {
  nextQuestion,
  permissionOf,
  watchDeploy,
  withAnswer,
  type DeployWatch,
  type Subject,
} from '../../../lib/model/agent/deploy-watch';
import type { Known } from '../../../lib/model/known';
import { present, spec } from '../examples';

type Answering = (subject: Subject, second: number) => Known<unknown>;

/** Takes a round each second for half a minute. */
function follow(answer: Answering) {
  const asked: Record<string, number[]> = {};
  const gateOpenAt: number[] = [];
  let watch: DeployWatch = { heard: {} };
  for (let second = 0; second < 30; second++) {
    let { heard } = watch;
    for (let question; (question = nextQuestion(watch, heard, spec(), 'vol-0', second * 1000));) {
      (asked[question.topic] ??= []).push(second);
      heard = withAnswer(heard, question, answer(question.subject, second), second * 1000, 0.5);
    }
    watch = watchDeploy(watch, heard, spec(), 'vol-0', second * 1000);
    if (permissionOf(watch, present(spec())).gateOpen) gateOpenAt.push(second);
  }
  return { asked, gateOpenAt, watch };
}

function atGate(links: object, settledFrom = Infinity): Answering {
  return (subject, second) => {
    if (subject.about === 'stack') return present('CREATE_IN_PROGRESS');
    const isGate = 'name' in subject && subject.name === 'gate';
    if (subject.about === 'links') return present(isGate ? links : { state: 'passed' });
    return present({ attempt: { id: 'a' }, settled: !isGate || second >= settledFrom });
  };
}

test('an open gate is asked about at the slowest pace, and a passed wait never again', () => {
  const { asked, gateOpenAt } = follow(atGate({ state: 'open', link: 'Wait1' }));
  expect(asked).toMatchObject({ 'gate links': [0, 9, 18, 27], 'machines links': [0], stack: [0, 1, 25] });
  expect(gateOpenAt).toHaveLength(30);
});

test('an outcome in S3 closes the gate at once', () => {
  expect(follow(atGate({ state: 'open', link: 'Wait1' }, 4)).gateOpenAt).toEqual([0, 1, 2, 3]);
});

test('it backs off from an answer that is about to change', () => {
  expect(follow(atGate({ state: 'pending' })).asked['gate links']).toEqual([0, 1, 3, 7, 15, 24]);
});

test('it backs off from a refusal, which permits nothing', () => {
  const { asked, watch } = follow(() => ({ state: 'unknown', reason: 'Rate exceeded' }));
  expect(asked).toEqual({ stack: [0, 1, 3, 7, 15] });
  expect(permissionOf(watch, present(spec()))).toEqual({ gateOpen: false, machinesSettled: false });
});

test("a refusal to tell of the member's group hides no deploy, and is kept for the log", () => {
  const { watch } = follow(({ about }) => {
    if (about === 'stack') return present('UPDATE_IN_PROGRESS');
    return about === 'resource' ? { state: 'unknown', reason: 'Access denied' } : { state: 'absent' };
  });
  expect(watch).toMatchObject({ current: { stackStatus: 'UPDATE_IN_PROGRESS' }, failure: 'Access denied' });
});

test('once the stack is idle it asks nothing more', () => {
  const { asked, watch } = follow(() => present('CREATE_COMPLETE'));
  expect(asked).toEqual({ stack: [0] });
  expect(permissionOf(watch, present(spec())).machinesSettled).toBe(true);
});
