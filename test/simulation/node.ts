// What the shipped agent finds around it: a machine, AWS and etcd. They answer as the real ones do, and judge nothing.
import type { Node } from '../../lib/agent/node';
import type { Plan } from '../../lib/model/agent/decide/situation';
import type { Bootstrap } from '../../lib/model/agent/decide/step';
import type { WaitName } from '../../lib/model/agent/deploy-watch';
import type { Progress, Verdict } from '../../lib/model/heartbeat/formats';
import type { VolumeNote } from '../../lib/model/machine/volume-note';
import type { BackupPlace } from '../../lib/model/standby/config';
import type { ClusterRecord, OfferedAccess } from '../../lib/model/state/record';
import type { Release } from '../../lib/model/state/spec';
import type { MemberStatus } from '../../lib/model/state/status';
import type { Agent } from './agent';
import { wallMsAt } from './clock';
import { Refusal } from './etcd-calls';
import { etcdOf } from './etcd-client';
import type { Wait } from './stack';

const RESTART_SECONDS = 2;

export function nodeOf(agent: Agent): Node {
  const { world, member } = agent;
  const { clock, random } = world;
  return {
    self: member.self,
    architecture: 'amd64',
    clock: {
      now: () => ({ steadyMs: clock.now * 1000, wallMs: wallMsAt(clock.now) }),
      sleep: (ms: number, signal?: AbortSignal) => agent.sleepUnless(signal, ms / 1000),
      chance: () => random.next(),
      freshToken: () => world.freshId('token'),
    },
    log: { write() {}, ongoing() {} },
    transferKey: { recipient: async () => member.name },
    bucketAt: ({ bucket }: BackupPlace) => handoversOf(agent, bucket),
    etcd: etcdOf(agent),
    host: hostOf(agent),
    ...filesOf(agent),
    ...awsOf(agent),
  } as unknown as Node;
}

function handoversOf(agent: Agent, bucket: string) {
  const { world } = agent;
  const call = <T>(effect: (objects: Map<string, string>) => T) =>
    agent.callAws(() => effect(world.region.backupsAt(bucket).handovers));
  return {
    url: (key: string) => key,
    create: (key: string, value: object) =>
      agent.write(() => call((objects) => !objects.has(key) && Boolean(objects.set(key, JSON.stringify(value))))),
    async readText(key: string) {
      const value = call((objects) => objects.get(key));
      await agent.sleep(world.faults.latency());
      return value && { value };
    },
  };
}

function hostOf(agent: Agent) {
  const { world, member, machine } = agent;
  const { invariants, etcd, clock } = world;
  return {
    hasAddress: async () => machine.hasAddress,
    async probeVolume() {
      if (machine.isMounted) return { state: 'mounted', canGrow: member.volume.canGrow };
      return { state: !machine.hasVolume ? 'detached' : member.volume.isFormatted ? 'formatted' : 'blank' };
    },
    formatVolume: () =>
      agent.write(() => {
        invariants.checkFormat(member, agent.sight.observation);
        member.volume.isFormatted = true;
      }),
    mountVolume: () => agent.write(() => void (machine.isMounted = true)),
    growVolume: () => agent.write(() => void (member.volume.canGrow = false)),
    async giveToEtcd() {},
    startEtcd: ({ args }: { args: string[] }) =>
      agent.write(() => {
        const [config, bootstrap] = [member.volume.note.started!, bootstrapIn(args)];
        invariants.checkStart(member, config, bootstrap, agent.sight);
        world.noteDeed(member, `${config.version}${config.forcesRaftSnapshot ? ' with a raft snapshot' : ''}`);
        etcd.start(member, config, bootstrap);
      }),
    stopEtcd: () =>
      agent.write(() => {
        invariants.checkStop(member, agent.sight);
        etcd.stop(member);
      }),
    killEtcd: () =>
      agent.write(() => {
        invariants.checkKill(member, agent.sight);
        if (member.server?.data) etcd.kill(member.server);
        invariants.noteBlow();
      }),
    async etcdState() {
      const { server } = member;
      const exits = server?.failure ? 1 + Math.floor((clock.now - server.failure.since) / RESTART_SECONDS) : 0;
      return { active: server !== undefined, crashes: exits };
    },
    etcdOutput: async () => JSON.stringify({ level: 'fatal', msg: member.server?.failure?.reason ?? '' }),
  };
}

function bootstrapIn(args: readonly string[]): Bootstrap | undefined {
  const flag = (name: string) => args.find((arg) => arg.startsWith(`--${name}=`))?.slice(name.length + 3);
  const peers = flag('initial-cluster')
    ?.split(',')
    .map((peer) => ({ name: peer.split('=')[0]!, peerUrl: peer.split('=')[1]! }));
  return (
    peers && {
      state: flag('initial-cluster-state') as Bootstrap['state'],
      token: flag('initial-cluster-token')!,
      peers,
    }
  );
}

function filesOf(agent: Agent) {
  const { world, member } = agent;
  const { volume } = member;
  const amendNote = (change: Partial<VolumeNote>) => void (volume.note = { ...volume.note, ...change });
  const setDataAside = () => {
    world.invariants.checkSetAside(member, agent.sight);
    if (volume.data) volume.setAside = [...volume.setAside, world.freshId('directory')];
    volume.data = undefined;
  };
  const serialsOf = ({ revoked }: Plan['spec']) => revoked?.map(({ serial }) => serial);
  const uninstall = (version: string) =>
    (volume.installedVersions = volume.installedVersions.filter((each) => each !== version));
  return {
    volume: {
      readNote: async () => volume.note,
      amendNote: (change: Partial<VolumeNote>) => agent.write(() => amendNote(change)),
      hasData: async () => volume.data !== undefined,
      staging: async () => ({
        hasStaging: volume.staging !== undefined,
        staged: volume.staging?.data && volume.staging.staged,
      }),
      space: async () => ({ setAside: volume.setAside, freeBytes: Infinity }),
      async makeDataDirectory() {},
      setDataAside: () => agent.write(setDataAside),
      discardSetAside: (name: string) =>
        agent.write(() => void (volume.setAside = volume.setAside.filter((each) => each !== name))),
      discardStaged: () => agent.write(() => void (volume.staging = undefined)),
      async adoptStaged(dataToken: string) {
        await agent.write(() => (setDataAside(), amendNote({ dataToken })));
        await agent.write(() => {
          if (!volume.staging?.data) throw new Refusal('nothing is staged');
          [volume.data, volume.staging.data] = [volume.staging.data, undefined];
        });
      },
    },
    installation: {
      versions: async () => volume.installedVersions,
      server: () => ({ binary: 'etcd', env: {} }),
      install: ({ version }: Release) =>
        agent.write(() => agent.callAws(() => void (volume.installedVersions = [...uninstall(version), version]))),
      uninstall: (version: string) => agent.write(() => void uninstall(version)),
      async checkFlags() {},
      tool: () => ({ async checkV2Store() {} }),
    },
    tls: {
      judge: async ({ spec }: Plan) =>
        volume.hasCertificates && String(volume.revoked) === String(serialsOf(spec)) ? 'good' : 'unusable',
      read: async () => (volume.hasCertificates ? {} : undefined),
      revocations: { path: 'revoked', read: async () => volume.revoked },
      files: () => ({ ca: 'ca', leaf: 'leaf' }),
      issue: ({ spec }: Plan) =>
        agent.write(() => {
          volume.revoked = serialsOf(spec);
          if (!volume.hasCertificates) agent.callAws(() => void (volume.hasCertificates = true));
        }),
    },
    access: {
      onDisk: () => ({ enabled: world.profile.hasAuth }),
      offer: async () => (volume.data && !volume.data.isDamaged ? { version: volume.data.log.access } : undefined),
      keep: ({ version }: OfferedAccess) =>
        agent.write(() => {
          const { data, staged } = volume.staging ?? {};
          if (!data || !staged?.access) throw new Refusal('nothing is staged to take it');
          data.log = { ...data.log, access: version };
          volume.staging = { data, staged: { ...staged, access: { ...staged.access, version } } };
        }),
    },
  };
}

function awsOf(agent: Agent) {
  const { world, member, machine } = agent;
  const { store, stack, faults } = world;
  const read = async <T>(look: () => T) => agent.callAws(look);
  const write = <T>(effect: () => T) => agent.write(() => agent.callAws(effect));
  const waitOf = (name: WaitName) => ({
    attempt: () => read(() => stack.waits[name]?.attempt),
    outcome: ({ id }: Wait['attempt']) => read(() => stack.waitOf(id).outcome),
    stateOf: ({ id }: Wait['attempt']) => read(() => stack.stateOf(id)),
    beat: ({ id }: Wait['attempt'], progress: Progress) => read(() => stack.waitOf(id).beat(progress)),
    settle: ({ id }: Wait['attempt'], verdict: Verdict) => read(() => stack.waitOf(id).settle(verdict)),
    // The watchdog sends an outcome too, so a wait ends with it.
    async deliver() {},
  });
  return {
    instance: {
      id: async () => machine.id,
      launchVersion: async () => machine.launch.version,
      holderOf: (volumeId: string) =>
        read(() => {
          const holder = world.members.find(({ self }) => self.volumeId === volumeId)?.machine;
          return holder?.hasVolume ? holder.id : undefined;
        }),
      terminateByForce: (instanceId: string) =>
        write(() => {
          const victim = world.members.find((each) => each.machine?.id === instanceId);
          if (!victim) return;
          world.invariants.checkTermination(member, victim, agent.sight);
          world.launchMachine(victim, victim.machine!.launch);
        }),
      attachInterface: () => write(() => void (machine.hasAddress = true)),
      attachVolume: () =>
        write(() => {
          if (member.volume.isGone) throw new Refusal('the volume does not exist');
          machine.hasVolume = true;
        }),
    },
    state: {
      // The three are read together, so this delay makes all of them stale.
      readSpec: () => read(() => store.spec).finally(() => agent.sleep(faults.latency())),
      readRecord: () => read(() => store.readRecord()).then((value) => value && { value, etag: value }),
      readRequest: () => read(() => store.request),
      readReports: () => read(() => store.readReports()),
      isDeparting: (volumeId: string) => read(() => store.departures.has(volumeId)),
      replaceRecord: (record: ClusterRecord, seen: ClusterRecord) => write(() => store.replaceRecord(record, seen)),
      writeStatus: (status: MemberStatus) => read(() => store.writeStatus(status)),
    },
    stacks: {
      status: () => read(() => stack.status),
      resourceStatus: (_: string, logicalId: string) => read(() => stack.statusOf(logicalId)),
      signal: (_: string, group: string, instanceId: string, succeeded: boolean) =>
        read(() => stack.signal(group, instanceId, succeeded)),
    },
    waits: { machines: waitOf('machines'), gate: waitOf('gate') },
  };
}
