import { requireTimelySignature, skewOf } from './signing-time';

const NOON = Date.parse('2030-01-02T12:00:00Z');

test('the skew is read from the header that a signature covers', () => {
  expect(skewOf({ headers: { 'x-amz-date': '20300102T114000Z' } }, NOON)).toBe(-1200);
  expect(skewOf({ headers: {} }, NOON)).toBeUndefined();
});

test.each([
  ['s3', 901, 'RequestTimeTooSkewed'],
  ['ec2', -901, 'RequestExpired'],
  ['kms', 1200, 'InvalidSignatureException'],
])('%s refuses a signature that is %i s off', (service, skewSeconds, code) => {
  expect(() => requireTimelySignature({ service, skewSeconds })).toThrow(expect.objectContaining({ code }));
  expect(() => requireTimelySignature({ service, skewSeconds: Math.sign(skewSeconds) * 900 })).not.toThrow();
});
