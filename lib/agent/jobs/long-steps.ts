import type { Situation } from '../../model/agent/decide/situation';
import type { LongStep } from '../../model/agent/decide/step';
import type { Node } from '../node';
import { closeCluster } from './close-cluster';
import { rehearseUpgrade } from './rehearsal';
import { takePartInRevert } from './revert';
import { cancelDowngrade, compareHashes, enableDowngrade, prepareRoll } from './roll-tasks';
import { saveSnapshot, type Saved } from './snapshots';
import { Stager } from './stager';
import { withOwnEtcd, type Result, type Say, type Terms, type Tools } from './tools';

export async function takeLongStep(
  node: Node,
  { step, situation }: Terms<'step'>,
  { signal, show }: Tools<'step'>,
): Result<'step'> {
  const say: Say = (phase, done, total) => show(() => ({ phase, done, total }));
  if (step.kind === 'stage') return { answer: await new Stager(node, step, say, signal).run() };
  const saved = (await perform(node, step, situation, say, signal)) ?? undefined;
  return { saved, answer: 'id' in step ? { id: step.id, location: saved?.location } : undefined };
}

async function perform(
  node: Node,
  step: Exclude<LongStep, { kind: 'stage' }>,
  situation: Situation,
  say: Say,
  signal: AbortSignal,
): Promise<Saved | void> {
  switch (step.kind) {
    case 'takeSnapshot':
      return saveSnapshot(node, situation, signal, step);
    case 'revert':
      return takePartInRevert(node, step, situation, { say, signal });
    case 'closeCluster':
      return closeCluster(node, situation, signal, step.pin);
    case 'prepareRoll':
      return prepareRoll(node, step, signal);
    case 'rehearseUpgrade':
      return rehearseUpgrade(node, step, say, signal);
    case 'compareHashes':
      return compareHashes(node, situation, signal);
    case 'enableDowngrade':
      return enableDowngrade(node, situation, step.version, signal);
    case 'cancelDowngrade':
      return cancelDowngrade(node, signal);
    case 'discardStaged':
      return node.volume.discardStaged();
    case 'compact':
      return withOwnEtcd(node, signal, (etcd) => etcd.compact(step.revision));
    case 'defragment':
      return withOwnEtcd(node, signal, (etcd) => etcd.defragment());
  }
}
