import { closingId } from '../deploy/closing';
import { answerTo, wait, type Situation } from './situation';
import type { Step } from './step';

/** A closing cluster is left as it is: a restart could cost the quorum, and upkeep could displace the fence. */
export function takePartInClosing(situation: Situation): Step | undefined {
  const { spec, self } = situation;
  if (!spec.closing) return undefined;
  const id = closingId(spec);
  return spec.closing.member === self.name && !answerTo(situation, id)
    ? { kind: 'closeCluster', id }
    : wait('CloudFormation to delete the cluster');
}
