#!/usr/bin/env node
import { agentProgram } from '../lib/agent/program';
import { runProgram } from '../lib/cli/run-program';

void runProgram(agentProgram());
