import type { Command } from 'commander';
import { printable } from '../../../model/printable';
import type { CopyPolicy } from '../../../model/replication/migration';
import { judgeKeys, type Judged, type Sides } from '../../../replication/migrate/comparison';
import { refuseSameCluster } from '../../../replication/migrate/same-cluster';
import { checkedView } from '../../../replication/migrate/source-mark';
import type { GlobalOptions } from '../../input/options';
import { jsonWithList, printAll } from '../../output/print';
import { keyFields } from '../../output/values';

const MARKS = { create: '+', change: '~', delete: '-', conflict: '!' } as const;

interface Action {
  readonly type: keyof typeof MARKS;
  readonly key: Buffer;
}

/** Lists what a migration would do, and writes to neither side. It exits 1 if the migration would stop at a conflict. */
export async function dryRun(command: Command, sides: Sides, policy: CopyPolicy): Promise<void> {
  const doubts = await refuseSameCluster(sides.source, sides.target, { mayWrite: false });
  await sides.ledger.read();
  const view = await checkedView(sides.source, sides.ledger);
  const counts = { create: 0, change: 0, delete: 0, conflict: 0, same: 0, leave: 0 };
  let hasSeenAll = false;
  async function* actions(): AsyncGenerator<Action> {
    for await (const page of judgeKeys(sides, view, policy, () => undefined)) {
      for (const judged of page) {
        const type = typeOf(judged);
        counts[type]++;
        if (type !== 'same' && type !== 'leave') yield { type, key: judged.key };
      }
    }
    hasSeenAll = true;
  }

  const [{ revision }, notes] = [view, [...view.notes, ...doubts]];
  const { json } = command.optsWithGlobals<GlobalOptions>();
  const rowOf = ({ type, key }: Action): object => ({ type, ...keyFields(key) });
  await printAll(
    json ? jsonWithList('actions', actions(), rowOf, () => ({ revision, counts, notes })) : asText(actions()),
  );
  if (!hasSeenAll) throw new Error('The list was not read to its end, so there are no totals.');
  const lines = [
    `Nothing was written. It would create ${counts.create}, change ${counts.change} and delete ${counts.delete} keys. ` +
      `${counts.same} are the same, and ${counts.leave} that only the target has would stay.`,
    counts.conflict > 0 &&
      `But it would stop first: ${counts.conflict} marked ! have another value or lease. Give --overwrite to replace them.`,
    ...notes,
  ];
  if (!json) console.error(lines.filter(Boolean).join('\n'));
  if (counts.conflict > 0) process.exitCode = 1;
}

function typeOf({ verdict, seenAt }: Judged): Action['type'] | 'same' | 'leave' {
  if (verdict !== 'put') return verdict;
  return seenAt === 0 ? 'create' : 'change';
}

async function* asText(actions: AsyncIterable<Action>): AsyncGenerator<string> {
  for await (const { type, key } of actions) yield `${MARKS[type]} ${printable(key)}\n`;
}
