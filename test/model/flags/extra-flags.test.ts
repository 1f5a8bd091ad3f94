import { flagsFor, parseExtraFlags, whyFlagsRefused } from '../../../lib/model/flags/extra-flags';

test.each(['max-txn-ops', '--max-txn-ops', ' -max-txn-ops ', 'ETCD_MAX_TXN_OPS'])('%j names the flag', (name) => {
  expect(parseExtraFlags({ [name]: '512\r\n' })).toEqual({ 'max-txn-ops': '512' });
});

test('values become text, a bare switch is on, and order does not matter', () => {
  expect(JSON.stringify(parseExtraFlags({ 'max-wals': 3, 'enable-pprof': '', cors: 'a b$c%d"' }))).toBe(
    JSON.stringify({ cors: 'a b$c%d"', 'enable-pprof': 'true', 'max-wals': '3' }),
  );
});

test.each<[Record<string, any>, RegExp]>([
  [{ '--quota-backend-bytes': '1' }, /--quota-backend-bytes belongs to cdk-etcd. Use the quota prop/],
  [{ ETCD_ELECTION_TIMEOUT: '1' }, /electionTimeout prop/],
  [{ 'listen-client-http-urls': 'https://0.0.0.0:2382' }, /would cut the agents off/],
  [{ 'force-new-cluster': true }, /endangers data/],
  [{ 'max-txn-ops=512': '' }, /name and value apart/],
  [{ 'max-txn-op': '1' }, /No etcd .* has --max-txn-op\./],
  [{ constructor: '1' }, /No etcd .* has --constructor/],
  [{ 'initial-corrupt-check': true }, /Use --experimental-initial-corrupt-check/],
  [{ 'max-wals': '1', '--max-wals': '2' }, /given twice/],
  [{ 'max-wals': undefined }, /Give --max-wals a value/],
  [{ cors: 'a\n--force-new-cluster' }, /control character/],
  [{ 'max-request-bytes': '10MB' }, /cannot be '10MB'. Give a whole number/],
  [{ 'max-txn-ops': '0512' }, /plain digits/],
  [{ 'corrupt-check-time': 300 }, /Give a duration/],
  [{ 'feature-gates': 'InitialCorruptCheck' }, /InitialCorruptCheck cannot be ''. Give true or false/],
  [{ 'feature-gates': 'Nonsense=true' }, /has --feature-gates=Nonsense/],
  [{ 'corrupt-check-time': '1h', 'experimental-corrupt-check-time': '2h' }, /set the same thing/],
  [{ 'feature-gates': 'LeaseCheckpoint=true', 'experimental-enable-lease-checkpoint': false }, /set the same thing/],
])('%j is refused', (given, message) => {
  expect(() => parseExtraFlags(given)).toThrow(message);
});

test('a value that only a deploy knows is checked then', () => {
  expect(parseExtraFlags({ 'max-wals': 'later' }, (value) => value === 'later')).toEqual({ 'max-wals': 'later' });
  expect(whyFlagsRefused({ 'max-wals': 'many' }, ['3.6.14'])).toMatch(/cannot be 'many'/);
});

test.each<[Record<string, string>, string[], RegExp]>([
  [{ 'enable-v2': 'false' }, ['3.5.33', '3.6.14', '3.7.1'], /^etcd 3\.6\.14 has no --enable-v2\. The v2 API is gone/],
  [{ debug: 'true' }, ['3.4.24', '3.5.33'], /^etcd 3\.5\.33 has no --debug\. Use --log-level=debug/],
  [{ 'log-format': 'json' }, ['3.5.33', '3.6.14'], /^etcd 3\.5\.33 has no --log-format\. It arrives in 3\.6\.0/],
  [{ 'tls-min-version': 'TLS1.3' }, ['3.4.24'], /arrives in 3\.4\.25/],
  [{ 'tls-min-version': 'TLS1.3' }, ['3.4.25', '3.5.7'], /3\.5\.7 has no .* arrives in 3\.5\.8/],
  [{ 'snapshot-catchup-entries': '9' }, ['3.5.13'], /arrives in 3\.5\.14/],
  [{ 'feature-gates': 'PriorityRequest=true' }, ['3.6.14'], /no --feature-gates=PriorityRequest.* 3\.7\.0/],
])('%j cannot run on all of %j', (flags, versions, message) => {
  expect(whyFlagsRefused(flags, versions)).toMatch(message);
});

test('renamed flags cross every minor, in either spelling', () => {
  const old = {
    'experimental-backend-bbolt-freelist-type': 'map',
    'experimental-enable-lease-checkpoint': 'true',
    'experimental-initial-corrupt-check': 'false',
    'experimental-warning-apply-duration': '1s',
  };
  const current = {
    'backend-bbolt-freelist-type': 'map',
    'feature-gates': 'LeaseCheckpoint=true,InitialCorruptCheck=false',
    'warning-apply-duration': '1s',
  };
  for (const flags of [old, current]) {
    expect(whyFlagsRefused(flags, ['3.4.24', '3.5.33', '3.6.14', '3.7.1'])).toBeUndefined();
    expect(flagsFor(flags, '3.4.24')).toEqual(old);
    expect(flagsFor(flags, '3.7.1')).toEqual(current);
  }
});

test('a flag that a version lacks is never dropped in silence', () => {
  expect(flagsFor({ 'enable-v2': 'true' }, '3.6.14')).toEqual({ 'enable-v2': 'true' });
});
