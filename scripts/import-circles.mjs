// Fails if files of lib/ import each other, even if only for types, which other checks leave out.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import ts from 'typescript';

const files = readdirSync('lib', { recursive: true })
  .filter((name) => name.endsWith('.ts'))
  .map((name) => join('lib', name));

function importsOf(file) {
  return ts
    .preProcessFile(readFileSync(file, 'utf8'))
    .importedFiles.filter(({ fileName }) => fileName.startsWith('.'))
    .map(({ fileName }) => join(dirname(file), fileName))
    .flatMap((path) => [`${path}.ts`, join(path, 'index.ts')].find((each) => files.includes(each)) ?? []);
}

const visited = new Set();

function visit(file, path) {
  if (path.includes(file)) {
    console.error(`Import circle: ${[...path.slice(path.indexOf(file)), file].join(' -> ')}`);
    process.exitCode = 1;
  } else if (!visited.has(file)) {
    visited.add(file);
    for (const imported of importsOf(file)) visit(imported, [...path, file]);
  }
}

for (const file of files) visit(file, []);
