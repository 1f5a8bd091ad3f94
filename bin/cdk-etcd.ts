#!/usr/bin/env node
import { cliProgram } from '../lib/cli/program';
import { runProgram } from '../lib/cli/run-program';

void runProgram(cliProgram());
