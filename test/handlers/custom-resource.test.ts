import { buffer } from 'node:stream/consumers';
import { serveResource, type ResourceEvent } from '../../lib/handlers/custom-resource';
import { listen } from '../sandbox/support/http';

test.each(['x', '\u001b', '語', '😀'])('a failure whose reason repeats %j still fits the response', async (text) => {
  let body: Buffer = Buffer.alloc(0);
  const server = await listen('127.0.0.1', async (request, response) => {
    body = await buffer(request);
    response.end();
  });
  const longest = {
    PhysicalResourceId: 'p'.repeat(1024),
    LogicalResourceId: 'l'.repeat(255),
    StackId: 's'.repeat(230),
  };
  const event = { ...longest, RequestType: 'Update', RequestId: 'r'.repeat(36), ResponseURL: server.url };
  const log = jest.spyOn(console, 'error').mockImplementation();
  await serveResource(event as ResourceEvent, () => Promise.reject(new Error(text.repeat(5000))), 60_000);
  log.mockRestore();
  await server.close();

  expect(body.length).toBeLessThanOrEqual(4096);
  expect(JSON.parse(String(body))).toMatchObject({
    Status: 'FAILED',
    Reason: expect.stringMatching(`^(${text}){300,}$`),
  });
});
