import { GetParameterCommand, type SSMClient } from '@aws-sdk/client-ssm';

const AMAZON_LINUX = '/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default';

/** Parameter Store as CloudFormation sees it: what AWS and the bootstrap provide, then what is in moto. */
export class Parameters {
  readonly builtIn = new Map([
    ['/cdk-bootstrap/hnb659fds/version', '30'],
    [`${AMAZON_LINUX}-x86_64`, 'ami-0a2023000000000a1'],
    [`${AMAZON_LINUX}-arm64`, 'ami-0a2023000000000b1'],
  ]);

  constructor(private readonly client: () => SSMClient) {}

  async find(name: string): Promise<string | undefined> {
    if (this.builtIn.has(name)) return this.builtIn.get(name);
    try {
      return (await this.client().send(new GetParameterCommand({ Name: name }))).Parameter?.Value;
    } catch (error) {
      if ((error as Error).name === 'ParameterNotFound') return undefined;
      throw error;
    }
  }
}
