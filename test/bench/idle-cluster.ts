// Deploys a cluster with every default, leaves it alone, replaces machines, and prints the figures as JSON.
import { setTimeout as sleep } from 'node:timers/promises';
import { until, type Call } from '../sandbox';
import { hostTier, type HostMachine } from '../sandbox/tiers/host';
import { ClusterRig, STACK, MEMBERS } from '../support/cluster-rig';
import { median, type Figure } from './benchmark';

const SETTLE_SECONDS = 60;
const IDLE_SECONDS = 180;
const MONTH_SECONDS = 730 * 3600;
const SNAPSHOTS_A_MONTH = 730 * 2;
/** US dollars for a million, in us-east-1. PutLogEvents is charged by the byte, and EC2 and CloudFormation not at all. */
const PRICES: Record<string, number> = { s3Read: 0.4, s3Write: 5, kms: 3, secretsmanager: 5 };

const rig = new ClusterRig();

async function inside(member: string, script: string): Promise<string> {
  return (await (rig.machineOf(member).machine as HostMachine).exec(['bash', '-c', script])).output.trim();
}

/** With the programs that it starts. */
async function cpuSeconds(member: string): Promise<number> {
  const stat = await inside(member, 'cat /sys/fs/cgroup/system.slice/cdk-etcd-agent.service/cpu.stat');
  return Number(/usage_usec (\d+)/.exec(stat)![1]) / 1e6;
}

async function residentMegabytes(member: string): Promise<number> {
  const status = await inside(member, 'cat /proc/$(systemctl show -P MainPID cdk-etcd-agent)/status');
  return (Number(/VmRSS:\s*(\d+)/.exec(status)![1]) * 1024) / 1e6;
}

function dollars(calls: readonly Call[]): number {
  const kindOf = ({ service, action }: Call) =>
    service === 's3' ? (/^(Get|Head)/.test(action) ? 's3Read' : 's3Write') : service;
  return calls.reduce((sum, call) => sum + (PRICES[kindOf(call)] ?? 0), 0) / 1e6;
}

async function callsDuring(work: () => Promise<unknown>): Promise<Call[]> {
  const before = rig.sandbox.calls.length;
  await work();
  return rig.sandbox.calls.slice(before).filter(({ principal }) => principal.includes('MemberRole'));
}

async function idle(): Promise<Figure[]> {
  await rig.untilStatus('a snapshot and a drill', ({ lastDrill }) => lastDrill);
  const forSnapshot = await callsDuring(() => rig.json('snapshot', 'save', STACK));
  await sleep(SETTLE_SECONDS * 1000);

  const before = await Promise.all(MEMBERS.map(cpuSeconds));
  const calls = await callsDuring(() => sleep(IDLE_SECONDS * 1000));
  const after = await Promise.all(MEMBERS.map(cpuSeconds));
  const resident = await Promise.all(MEMBERS.map(residentMegabytes));
  const share = Math.max(...after.map((seconds, index) => seconds - before[index]!)) / IDLE_SECONDS;
  const windows = MONTH_SECONDS / IDLE_SECONDS;
  const monthly = dollars(calls) * windows + dollars(forSnapshot) * SNAPSHOTS_A_MONTH;
  return [
    { what: 'Resident, the largest of three', value: Math.max(...resident), unit: 'MB', limit: 250 },
    { what: 'CPU, the busiest of three', value: share * 100, unit: '% of a core', limit: 1 },
    { what: 'Requests a month, three members', value: (calls.length * windows) / 1e6, unit: 'million' },
    { what: 'Their price, with snapshots', value: monthly, unit: 'USD', limit: 3 },
  ];
}

/** From the agent's first line to its first word that it serves, by its own log. */
async function secondsToServe(member: string): Promise<number> {
  const { instanceId } = rig.machineOf(member);
  await rig.sandbox.kill(instanceId);
  const timeOf = (log: string, message: string) =>
    Date.parse(new RegExp(`"time":"([^"]+)".*"message":"${message}"`).exec(log)![1]!);
  const seconds = async () => {
    const machine = rig.machineOf(member);
    const log = machine.instanceId === instanceId ? '' : await machine.machine.log();
    return (timeOf(log, 'serving') - timeOf(log, 'agent started')) / 1000;
  };
  return until(`${member} to serve`, seconds, 180_000);
}

async function main(): Promise<void> {
  try {
    await rig.start({ tier: hostTier });
    await rig.deploy();
    const figures = await idle();
    const replacements: number[] = [];
    for (const member of MEMBERS) replacements.push(await secondsToServe(member));
    const replacement = { what: "From a new machine's agent to a voter", value: median(replacements), unit: 's' };
    console.log(JSON.stringify([...figures, { ...replacement, limit: 5 }]));
  } finally {
    await rig.stop();
  }
}

void main();
