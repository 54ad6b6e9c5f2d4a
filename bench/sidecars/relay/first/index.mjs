#!/usr/bin/env node
import { serveStamps } from '../stamp.mjs';

serveStamps('first');
