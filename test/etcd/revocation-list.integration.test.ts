import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { serialIn } from '../../lib/etcd/certificates';
import { revocationList, serialsIn } from '../../lib/etcd/certificates/revocation-list';
import { LocalEtcd } from '../support/local-etcd';
import { knock } from '../support/tls-probe';

test.each([[[]], [['4abc', 'f1ab', '0a12']]])('%j is read back as it was written', async (serials) => {
  expect(serialsIn(await revocationList(serials))).toEqual(serials);
});

test('a running etcd admits a certificate until it is on the list', async () => {
  const directory = mkdtempSync(join(tmpdir(), 'revoked-'));
  const list = join(directory, 'revoked.crl');
  writeFileSync(list, await revocationList([]));
  const etcd = await LocalEtcd.start({ tls: true, flags: [`--client-crl-file=${list}`] });
  const { cert = '', key = '' } = etcd.target.tls!;
  const outcomeWith = async (serials: string[]) => {
    writeFileSync(list, await revocationList(serials));
    return (await knock(etcd.address, 2379, { cert, key })).outcome;
  };
  try {
    expect([await outcomeWith([]), await outcomeWith(['4abc'])]).toEqual(['admitted', 'admitted']);
    expect(await outcomeWith(['4abc', serialIn(cert)])).not.toBe('admitted');
  } finally {
    await etcd.stop();
    rmSync(directory, { recursive: true });
  }
});
