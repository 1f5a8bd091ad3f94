import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { Construct, DependencyGroup } from 'constructs';
import { PORTS } from '../model/layout';

/** The members' security group: they reach each other and HTTPS, and nothing reaches them. */
export class ClusterNetwork extends Construct {
  public readonly securityGroup: ec2.SecurityGroup;
  /** The rules between members, apart from any that users add later. */
  public readonly memberRules = new DependencyGroup();

  constructor(scope: Construct, id: string, vpc: ec2.IVpc) {
    super(scope, id);
    // A changed description would replace the group, and with it an export.
    this.securityGroup = new ec2.SecurityGroup(this, 'SecurityGroup', {
      vpc,
      description: 'etcd members',
      allowAllOutbound: false,
    });
    this.securityGroup.addEgressRule(ec2.Peer.anyIpv4(), ec2.Port.tcp(443), 'AWS APIs and Amazon Linux packages');

    const groupId = this.securityGroup.securityGroupId;
    for (const [name, port] of Object.entries({ Peer: PORTS.peer, Agent: PORTS.agent })) {
      const rule = { groupId, ipProtocol: 'tcp', fromPort: port, toPort: port, description: `${name} traffic` };
      this.memberRules.add(
        new ec2.CfnSecurityGroupIngress(this, `${name}In`, { ...rule, sourceSecurityGroupId: groupId }),
        new ec2.CfnSecurityGroupEgress(this, `${name}Out`, { ...rule, destinationSecurityGroupId: groupId }),
      );
    }
  }

  /** The source's own group says who may come in. Its address may be anywhere that the VPC has a route to. */
  public allowToSource(port: number): void {
    for (const peer of [ec2.Peer.anyIpv4(), ec2.Peer.anyIpv6()]) {
      this.securityGroup.addEgressRule(peer, ec2.Port.tcp(port), 'The etcd that is being copied');
    }
  }
}
