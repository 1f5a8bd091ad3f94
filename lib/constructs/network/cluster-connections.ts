import { Aspects, Stack } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import type * as iam from 'aws-cdk-lib/aws-iam';
import { Construct, type IConstruct } from 'constructs';
import { PORTS } from '../../model/layout';
import { outermostStack } from '../common/outermost-stack';

/**
 * The CDK puts a rule in the stack of the group that is called. For a client whose stack needs the cluster's that is a
 * cycle, so such a rule goes in the client's. Every other stays where the CDK puts it, since moving one would close the port meanwhile.
 */
export class ClusterConnections extends ec2.Connections {
  private readonly home: Stack;
  private readonly granted = new Set<Stack>();
  private readonly undecided: (() => void)[] = [];

  constructor(cluster: Construct, group: ec2.ISecurityGroup) {
    super({ securityGroups: [group], defaultPort: ec2.Port.tcp(PORTS.client) });
    this.home = outermostStack(cluster);
    // By synthesis all grants are made, whatever their order.
    Aspects.of(cluster).add({ visit: () => this.undecided.splice(0).forEach((decide) => decide()) }, { priority: 0 });
  }

  public noteGrant({ grantPrincipal }: iam.IGrantable): void {
    if (Construct.isConstruct(grantPrincipal)) this.granted.add(outermostStack(grantPrincipal));
  }

  public override allowDefaultPortFrom(other: ec2.IConnectable, description?: string): void {
    this.open(other, ec2.Port.tcp(PORTS.client), description);
  }

  public open(other: ec2.IConnectable, port: ec2.Port, description?: string): void {
    // Naming an imported group ties no stacks together.
    const foreign = other.connections.securityGroups.filter(
      (group) => group.node.defaultChild && outermostStack(group) !== this.home,
    );
    if (foreign.length === 0) return this.allowFrom(other, port, description);
    this.undecided.push(() => {
      if (foreign.some((group) => this.isDownstream(group))) this.allowInStackOf(other, port, description);
      else this.allowFrom(other, port, description);
    });
  }

  private isDownstream(construct: IConstruct): boolean {
    const stack = outermostStack(construct);
    return this.granted.has(stack) || stack.dependencies.some((each) => each === this.home || this.isDownstream(each));
  }

  private allowInStackOf({ connections }: ec2.IConnectable, port: ec2.Port, description?: string): void {
    for (const own of this.securityGroups) {
      for (const theirs of connections.securityGroups) {
        own.addIngressRule(theirs, port, description, true);
        if (!theirs.allowAllOutbound) theirs.addEgressRule(own, port, description);
      }
    }
  }
}
