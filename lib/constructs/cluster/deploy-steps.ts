import { CustomResource, type Duration } from 'aws-cdk-lib';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import type { Construct, IDependable } from 'constructs';
import type { Proposal } from '../../model/deploy/change-check';
import { RESOURCE_TYPES, STATE_KEYS } from '../../model/layout';
import type { DesiredCluster } from '../../model/state/spec';
import type { ScratchBucket } from '../common/scratch-bucket';
import type { Member } from '../members/member';
import { HeartbeatWaitCondition } from '../wait/heartbeat-wait-condition';
import type { EtcdClusterProps } from './etcd-cluster-props';

interface Parts {
  readonly state: ScratchBucket;
  readonly handler: lambda.IFunction;
  readonly role: iam.IRole;
  readonly startTimeout: Duration;
}

interface Plan {
  readonly proposal: Proposal;
  readonly request: DesiredCluster;
  readonly members: Member[];
  /** The check reads the CAs. */
  readonly certificates: IDependable;
  /** What else must exist before a machine starts. */
  readonly prerequisites: IDependable[];
}

/** The resources that lead a deploy, and their order. docs/architecture.md gives the reason for each. */
export class DeploySteps {
  /** Passes when every member is ready on the right machine. */
  readonly machines: HeartbeatWaitCondition;
  /** Passes when every member serves. */
  readonly gate: HeartbeatWaitCondition;
  /** Filled in once the members exist, whose user data needs the address of the first wait. */
  private readonly inputs: Record<string, unknown> = {};

  constructor(
    private readonly cluster: Construct,
    private readonly parts: Parts,
  ) {
    this.machines = this.addWait('Machines', STATE_KEYS.machinesWait);
    this.gate = this.addWait('Gate', STATE_KEYS.gateWait);
  }

  arrange(props: EtcdClusterProps, { proposal, request, members, certificates, prerequisites }: Plan): void {
    const { machines, gate } = this;
    this.inputs.cluster = { version: proposal.version, settings: proposal.settings, members: proposal.members };
    const optIns = {
      allowUnhealthyChanges: props.allowUnhealthyChanges ?? false,
      allowDowngrade: props.upgrades?.allowDowngrade ?? false,
      skipStages: props.certificates?.skipStages,
    };
    const check = this.addStep('Check', RESOURCE_TYPES.check, {
      proposal,
      ...optIns,
      hasKey: props.encryptionKey !== undefined,
    });
    // Agents look for a deploy when they see a new spec, so there must be one whenever the gate will wait.
    const spec = this.addStep('Spec', RESOURCE_TYPES.spec, { request, ...optIns, gate: gate._attemptLogicalId });

    // The check comes first, since a change to a volume or a launch template cannot be undone.
    check.node.addDependency(this.parts.state, certificates);
    for (const member of members) member.node.addDependency(check);
    spec.node.addDependency(certificates, this.parts.role, ...prerequisites);
    machines.startAfter(spec);
    members.forEach(({ group }, index) => {
      group.node.addDependency(spec, machines.attemptOpened, ...members.slice(0, index).map((each) => each.group));
    });
    gate.startAfter(machines, ...members.map((member) => member.membership));
  }

  private addWait(id: string, prefix: string): HeartbeatWaitCondition {
    const { state, role, startTimeout } = this.parts;
    const wait = new HeartbeatWaitCondition(this.cluster, id, {
      bucket: state.bucket,
      prefix,
      inputs: this.inputs,
      heartbeatTimeout: startTimeout,
      progressTimeout: startTimeout,
    });
    wait.grants.work(role);
    wait.node.addDependency(state);
    return wait;
  }

  private addStep(id: string, resourceType: string, properties: object): CustomResource {
    const { state, handler } = this.parts;
    return new CustomResource(this.cluster, id, {
      resourceType,
      serviceToken: handler.functionArn,
      properties: { bucket: state.bucket.bucketName, ...properties },
    });
  }
}
