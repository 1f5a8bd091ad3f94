import { basename } from 'node:path/posix';
import { generateX25519Identity, identityToRecipient } from 'age-encryption';
import type * as z from 'zod';
import { encodeLines, readAllLines } from '../../../history/json-lines';
import { STATE_KEYS } from '../../../model/layout';
import { chooseWorker, liveClusterId, servesClients, type ClusterView } from '../../../model/restore/rebuild';
import { PresentKey, Skipped, Standing, Written, type Question, type Write } from '../../../model/revert/messages';
import type { RequestOf } from '../../../model/state/operator-request';
import { workingStatus } from '../../../model/state/status';
import type { FoundCluster } from '../../cluster/find';
import { PlacedRequest, viewOf } from '../../cluster/requests';
import { withUpload } from '../../cluster/uploads';

/** The member that reads and writes keys for this command, by way of the state bucket. */
export class RevertWorker {
  static async of(cluster: FoundCluster): Promise<RevertWorker> {
    const view = await viewOf(cluster);
    const clusterId = liveClusterId(view);
    if (!clusterId) throw new Error('The cluster is not open to clients. See cdk-etcd status.');
    chooseMember(view);
    return new RevertWorker(cluster, clusterId);
  }

  private constructor(
    private readonly cluster: FoundCluster,
    private readonly clusterId: string,
  ) {}

  survey(question: Question): Promise<{ header: Standing; lines: PresentKey[] }> {
    return this.ask('survey', { header: question, lines: [] }, { Header: Standing, Line: PresentKey });
  }

  write(writes: Iterable<Write>): Promise<{ header: Written; lines: Skipped[] }> {
    return this.ask('write', { header: {}, lines: writes }, { Header: Written, Line: Skipped });
  }

  private async ask<Header, Line>(
    part: RequestOf<'revert'>['part'],
    { header, lines }: { header: object; lines: Iterable<object> },
    reply: { Header: z.ZodType<Header>; Line: z.ZodType<Line> },
  ): Promise<{ header: Header; lines: Line[] }> {
    const { cluster, clusterId } = this;
    const { bucket } = cluster.state;
    const view = await viewOf(cluster);
    if (liveClusterId(view) !== clusterId) throw new Error('The cluster has been restored meanwhile.');
    const { name, volumeId, transferKey } = chooseMember(view);
    const isLost = (seen: ClusterView): boolean =>
      !workingStatus(seen.reports, name) || liveClusterId(seen) !== clusterId;
    const identity = await generateX25519Identity();
    const asked = { kind: 'revert', part, volumeId, replyTo: await identityToRecipient(identity) } as const;
    return withUpload(
      { state: bucket, transferKeys: [transferKey] },
      '.revert',
      encodeLines({ clusterId, ...header }, lines),
      (location) =>
        PlacedRequest.during(cluster, view, { ...asked, upload: basename(location) }, async (request) => {
          const key = STATE_KEYS.reply(request.id);
          try {
            if (!(await request.untilAnswered(name, isLost))) throw new Error(`${name} has stopped serving.`);
            return await readAllLines({ store: bucket, key, clusterId, identities: [identity] }, reply);
          } finally {
            // What is left behind can be read by nobody, and goes with the stack.
            await bucket.remove(key).catch(() => undefined);
          }
        }),
    );
  }
}

function chooseMember(view: ClusterView): { name: string; volumeId: string; transferKey: string } {
  const serves = ({ name }: { name: string }): boolean => servesClients(view, name);
  const { member, status } = chooseWorker(view, (each) => serves(each) && each.canRevert === true) ?? {};
  if (member && status?.transferKey) return { ...member, transferKey: status.transferKey };
  throw new Error(
    view.members.some(serves)
      ? 'The members run an earlier cdk-etcd, which cannot revert. Deploy the stack with this one.'
      : 'No member is serving. See cdk-etcd status.',
  );
}
