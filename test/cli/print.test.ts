import { jsonWithList } from '../../lib/cli/output/print';

test('a list that fails part of the way is still one JSON value', async () => {
  function* items() {
    yield 1;
    throw new Error('compacted');
  }
  let printed = '';
  const print = async () => {
    for await (const piece of jsonWithList(
      'rows',
      items(),
      (row) => ({ row }),
      () => ({ total: 2 }),
    ))
      printed += piece;
  };

  await expect(print()).rejects.toThrow('compacted');
  expect(JSON.parse(printed)).toEqual({ rows: [{ row: 1 }], error: 'compacted' });
});
