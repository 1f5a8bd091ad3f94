import { EtcdClient } from '../../../etcd/client';
import type { Target } from '../../../etcd/grpc/connection';
import { messageOf } from '../../../model/errors';
import { bestSourceFirst, type Candidate } from '../../../model/snapshots/best-source';
import { NO_GENERATION } from '../../../model/snapshots/manifest';
import type { Catalogue, PublishOptions, Snapshot } from '../../../snapshots/catalogue';
import type { Recipients } from '../../../snapshots/keyring';
import { untilAborted } from '../../../snapshots/until-aborted';
import { withProgressBar } from '../../output/progress-bar';

const PROBE_DEADLINE_MS = 5_000;
/** A stream that goes silent is given up on far sooner, by the upload. */
const STREAM_DEADLINE_MS = 6 * 60 * 60_000;

export interface SaveJob extends Recipients, PublishOptions {
  readonly targets: readonly Target[];
  readonly catalogue: Catalogue;
  readonly signal: AbortSignal;
}

interface Member extends Candidate {
  readonly client: EtcdClient;
}

class SourceError extends Error {}

/** Saves a snapshot from the best of the endpoints, and from the next best if that one dies on the way. */
export async function saveFromEndpoints(job: SaveJob): Promise<{ snapshot: Snapshot; endpoint: string }> {
  const clients = job.targets.map((target) => new EtcdClient(target));
  try {
    const probes = await Promise.all(clients.map(probe));
    const failures = probes.filter((each) => typeof each === 'string');
    for (const member of bestSourceFirst(probes.filter((each) => typeof each !== 'string'))) {
      try {
        const snapshot = await saveFrom(member, job);
        for (const failure of failures) console.error(`Passed over ${failure}`);
        if (!member.caughtUp) console.error(`No quorum read worked, so it holds only what ${member.url} had.`);
        return { snapshot, endpoint: member.url };
      } catch (error) {
        if (!(error instanceof SourceError)) throw error;
        failures.push(error.message);
      }
    }
    throw new Error(['No endpoint gave a snapshot.', ...failures].join('\n  '));
  } finally {
    for (const client of clients) client.close();
  }
}

/** A string says why the endpoint is of no use. */
async function probe(client: EtcdClient): Promise<Member | string> {
  const { url } = client.connection.target;
  try {
    if ((await client.status(PROBE_DEADLINE_MS)).isLearner) return `${url}: it is a learner`;
    const caughtUp = await client.quorumRead(PROBE_DEADLINE_MS).then(
      () => true,
      () => false,
    );
    return { url, client, caughtUp, status: await client.status(PROBE_DEADLINE_MS) };
  } catch (error) {
    return `${url}: ${messageOf(error)}`;
  }
}

function saveFrom({ url, client, status }: Member, job: SaveJob): Promise<Snapshot> {
  async function* stream(): AsyncGenerator<Uint8Array> {
    try {
      yield* client.snapshot(STREAM_DEADLINE_MS);
    } catch (error) {
      throw new SourceError(`${url}: ${messageOf(error)}`);
    }
  }
  const chunks = withProgressBar(untilAborted(stream(), job.signal), 'Saving', status.databaseBytes);
  const origin = {
    createdAt: new Date().toISOString(),
    clusterId: status.clusterId,
    generation: NO_GENERATION,
    revision: status.revision,
    etcdVersion: status.version,
    member: status.memberId,
    encryptedTo: job.names,
  };
  return job.catalogue.publish(chunks, job.recipients, origin, job);
}
