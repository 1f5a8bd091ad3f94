import { ensureTools } from '../sandbox/tools';
import { startMirror } from '../sandbox/tools/mirror';
import { cdkEtcd } from '../support/run';

test("a release is printed as code, with its archive's checksum, and one that does not exist is named", async () => {
  const mirror = await startMirror();
  const release = (version: string) => cdkEtcd({}, 'upgrade', 'release', version, '--mirror', `${mirror.url}/`);
  try {
    const { version, sha256 } = await mirror.publish((await ensureTools()).etcd['3.5']);

    expect((await release(`v${version}`)).stdout).toBe(
      `EtcdVersion.of('${version}', {\n  sha256: '${sha256}',\n  mirror: '${mirror.url}',\n})\n`,
    );
    expect(await release('3.6.99')).toMatchObject({ code: 1, stderr: expect.stringMatching(/v3\.6\.99.*404/) });
  } finally {
    await mirror.stop();
  }
});
