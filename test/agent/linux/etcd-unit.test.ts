import { etcdUnit } from '../../../lib/agent/linux/etcd-unit';

test("text in etcd's command stays text in its unit", () => {
  const unit = etcdUnit({ binary: '/bin/etcd', args: ['--x=$HOME %h "q" \\ \nUser=root'], env: {} }, '/mnt');
  expect(unit).toContain('ExecStart="/bin/etcd" \\\n  "--x=$$HOME %%h \\"q\\" \\\\ \\nUser=root"\n');
  expect(unit).not.toMatch(/^User=root/m);
});
