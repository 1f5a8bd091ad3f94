import { cdkEtcd } from '../support/run';

test.each([
  [[], 2, "missing required argument 'stack'"],
  [['Main', '--parameter', 'Members'], 2, 'Give Name=value'],
  [['Main', '--template', __dirname], 1, 'is not a cloud assembly'],
])('preflight %j exits %i before it calls AWS', async (args, code, message) => {
  expect(await cdkEtcd({}, 'preflight', ...args)).toEqual({
    code,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
});
