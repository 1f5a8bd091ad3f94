import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, rmSync, symlinkSync, utimesSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import path from 'node:path';
import { cached, findCached } from './cache';
import { useScratch } from './fixtures';

const scratch = useScratch();
const fill = (directory: string) => writeFile(path.join(directory, 'file'), '');

test('concurrent callers share one fetch', async () => {
  const counted = jest.fn(fill);
  const [first, second] = await Promise.all([cached('tool', counted), cached('tool', counted)]);
  expect([second, await cached('tool', counted), findCached('tool')]).toEqual([first, first, first]);
  expect(counted).toHaveBeenCalledTimes(1);
});

test('an entry is not seen until it is whole, and a failure leaves nothing', async () => {
  const failing = cached('tool', async (directory) => {
    await fill(directory);
    throw new Error(`seen as ${findCached('tool')}`);
  });
  await expect(failing).rejects.toThrow('seen as undefined');
  expect(readdirSync(scratch('cache'))).toEqual([]);
});

test('what a killed process left is taken over, and swept up once it is old', async () => {
  mkdirSync(scratch('cache', 'tool.old'), { recursive: true });
  utimesSync(scratch('cache', 'tool.old'), 0, 0);
  mkdirSync(scratch('cache', 'tool.recent'));
  symlinkSync(String(spawnSync('true').pid), scratch('cache', 'tool.claim'));

  const directory = await cached('tool', fill);
  expect(readdirSync(scratch('cache')).sort()).toEqual(['tool', path.basename(directory), 'tool.recent']);
});

test('an entry whose directory was deleted is fetched again', async () => {
  rmSync(await cached('tool', fill), { recursive: true });
  expect(readdirSync(await cached('tool', fill))).toEqual(['file']);
});
