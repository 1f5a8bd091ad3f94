import * as z from 'zod';
import { encodeLines, readAllLines, readLines, type LogObject } from '../../history/json-lines';
import { survey } from '../../history/revert/survey';
import { RevertWriter } from '../../history/revert/writer';
import type { Situation } from '../../model/agent/decide/situation';
import type { LongStep } from '../../model/agent/decide/step';
import { STATE_KEYS } from '../../model/layout';
import { Question, Write } from '../../model/revert/messages';
import { seal } from '../../snapshots/file-format';
import type { Node } from '../node';
import { using, type Say } from './tools';

/** Reads or writes keys for `cdk-etcd revert`, and leaves a reply that only that command can open. */
export async function takePartInRevert(
  { state: { bucket }, etcd, self, transferKey, clock }: Node,
  { id, part, upload, replyTo }: Extract<LongStep, { kind: 'revert' }>,
  { record }: Situation,
  { say, signal }: { say: Say; signal: AbortSignal },
): Promise<void> {
  const clusterId = record.generation?.clusterId ?? '';
  const file: LogObject = {
    store: bucket,
    key: STATE_KEYS.upload(upload),
    clusterId,
    identities: [await transferKey.identity()],
  };
  const onProgress = (done: number): void => {
    signal.throwIfAborted();
    say('writing keys', done);
  };
  await using(etcd.cluster([self.address], { name: 'etcd' }), signal, async (cluster) => {
    const { header, lines } =
      part === 'survey'
        ? await survey(cluster, (await readAllLines(file, { Header: Question, Line: z.never() })).header)
        : await new RevertWriter(cluster, { sleep: (ms) => clock.sleep(ms, signal), onProgress }).run(
            readLines(file, { Header: z.object({}), Line: Write }),
          );
    await bucket.upload(STATE_KEYS.reply(id), await seal(encodeLines({ clusterId, ...header }, lines), [replyTo]));
  });
}
