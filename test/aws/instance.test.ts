import { EC2Client } from '@aws-sdk/client-ec2';
import { ThisInstance } from '../../lib/aws/instance';
import { listen } from '../sandbox/support/http';

test('a metadata service that once refused a token is asked again', async () => {
  let isOff = true;
  const server = await listen('127.0.0.1', ({ method }, response) => {
    response.writeHead(isOff ? 403 : 200).end(method === 'PUT' ? 'token' : 'i-1');
  });
  const environment = jest.replaceProperty(process, 'env', { AWS_EC2_METADATA_SERVICE_ENDPOINT: server.url });
  try {
    const instance = new ThisInstance(new EC2Client({ endpoint: server.url }));
    await expect(instance.id()).rejects.toThrow('403');
    isOff = false;
    expect(await instance.id()).toBe('i-1');
  } finally {
    environment.restore();
    await server.close();
  }
});
