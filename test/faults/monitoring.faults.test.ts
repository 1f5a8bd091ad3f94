import { until } from '../sandbox';
import { hostTier, type HostMachine } from '../sandbox/tiers/host';
import { extractPoints, sentTo } from '../support/cloudwatch';
import { launchWith, startRecordingProxy, type RecordingProxy } from '../support/recording-proxy';
import { Story } from '../support/story';

const story = new Story({ tier: hostTier });
let proxy: RecordingProxy;

async function inside(script: string): Promise<string> {
  const { output } = await (story.machineOf('a-0').machine as HostMachine).exec(['bash', '-c', script]);
  return output.trim();
}

const sent = (stream: string) => sentTo(story.sandbox, `/a-0/${stream}`);
const untilSent = (stream: string, text: string) =>
  until(`"${text}" in the log`, () => sent(stream).some((line) => line.includes(text)), 120_000);

story.chapter("with a proxy in systemd's DefaultEnvironment, a cluster forms and the proxy hears nothing", async () => {
  proxy = await startRecordingProxy(new URL(story.sandbox.env.AWS_ENDPOINT_URL!).hostname);
  launchWith(story.tier, proxy.env);

  await story.deploy();

  await (await story.etcd()).etcdctl(['put', 'greeting', 'hello']);
  await story.untilStatus('a snapshot', (status) => status.lastSnapshot);
  for (const unit of ['cdk-etcd-agent', 'cdk-etcd-server']) {
    const environment = await inside(`tr '\\0' '\\n' < /proc/$(systemctl show -P MainPID ${unit})/environ`);
    expect(environment).toContain(`HTTPS_PROXY=${proxy.env.HTTPS_PROXY}`);
  }
  expect(proxy.received).toEqual([]);

  // The command that user data ran would have used it.
  await inside('aws s3 ls');
  expect(proxy.received[0]).toMatch(/^PUT .*\/latest\/api\/token/);
});

story.chapter("the journal reaches CloudWatch once, with systemd's word on a crash", async () => {
  await untilSent('etcd', '"caller":');
  await untilSent('agent', '"serving"');
  await until('the lines to be marked as sent', async () => {
    const after = '--after-cursor="$(cat /var/lib/cdk-etcd-log-cursor)"';
    return (await inside(`journalctl -q -u cdk-etcd-agent -u cdk-etcd-server ${after}`)) === '';
  });

  await inside('systemctl kill --signal=KILL cdk-etcd-agent cdk-etcd-server');

  for (const stream of ['agent', 'etcd']) await untilSent(stream, 'code=killed, status=9/KILL');
  const starts = await until('the new agent', () => {
    const lines = new Set(sent('agent').filter((line) => line.includes('agent started')));
    return lines.size === 2 && [...lines];
  });
  // Its first request is refused for want of a stream, and so is made twice.
  expect(starts.map((start) => sent('agent').filter((line) => line === start).length)).toEqual([2, 1]);
});

story.chapter('a damaged cursor stops nothing', async () => {
  const before = sent('agent').filter((line) => line.includes('agent started')).length;
  await inside(
    'systemctl stop cdk-etcd-agent; echo rubbish > /var/lib/cdk-etcd-log-cursor; systemctl start cdk-etcd-agent',
  );
  const isAllSentAgain = () => sent('agent').filter((line) => line.includes('agent started')).length === before + 3;
  await until('the journal from its start', isAllSentAgain, 120_000);
});

story.chapter('a volume that fills up shows in the figures', async () => {
  await inside('cd /var/lib/cdk-etcd && fallocate -l $(( $(df -B1 --output=avail . | tail -1) * 9 / 10 )) filler');
  const isFull = () =>
    sent('metrics')
      .flatMap(extractPoints)
      .some(({ name, value }) => name === 'DiskUsed' && value > 89);
  await until('the figure', isFull, 120_000);
});
