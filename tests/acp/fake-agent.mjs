#!/usr/bin/env node
// An ACP agent with no model. Each argument is how it spends one turn, and the last serves all that follow.

import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { createConnection } from 'node:net';
import process from 'node:process';
import { createInterface } from 'node:readline';

/** @typedef {{ ask: (method: string, params: object) => Promise<any>, send: (message: object) => void }} Peer */

/**
 * One end of a JSON-RPC connection.
 * @param {import('node:stream').Readable} input
 * @param {import('node:stream').Writable} output
 * @param {Record<string, (params: any) => unknown>} methods
 * @returns {Peer}
 */
function connect(input, output, methods) {
  /** @type {((result: unknown) => void)[]} */
  const waiting = [];
  /** @type {Peer['send']} */
  const send = (message) => void output.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  createInterface({ input }).on('line', async (line) => {
    const { id, method, params, result, error } = JSON.parse(line);
    if (!method) return waiting[id](result ?? error);
    if (id === undefined) return;
    try {
      send({ id, result: await methods[method](params) });
    } catch (error) {
      send({ id, error });
    }
  });
  return { send, ask: (method, params) => new Promise((resolve) => send({ id: waiting.push(resolve) - 1, method, params })) };
}

const sessionId = 'only';
const turns = process.argv.slice(2);
/** @type {Peer} */
let tools;

/** @param {object} update */
const tell = (update) => client.send({ method: 'session/update', params: { sessionId, update } });
/** @param {string} text */
const say = (text) => tell({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } });
/** @param {string} name @param {object} args */
const call = (name, args) => tools.ask('tools/call', { name, arguments: args });
const forever = () => new Promise(() => {});
let stopReason = 'end_turn';
let ownCalls = 0;
/** @param {string} command @param {'completed' | 'failed'} status */
const run = (command, status) =>
  tell({ sessionUpdate: 'tool_call', toolCallId: `own-${ownCalls++}`, title: 'shell', kind: 'execute', rawInput: { command }, status });

/** @type {Record<string, () => unknown>} */
const ways = {
  silent: () => say('I think that I am done.'),
  wrong: () => call('submit_result', { seen: 7 }),
  async right() {
    const { MY_KEY, OTHER } = process.env;
    say(`My key is ${MY_KEY?.slice(0, 5)}`);
    say(`${MY_KEY?.slice(5)}.`);
    // A call over MCP can overtake words, so a question on their own line comes between.
    const kinds = ['reject_once', 'allow_always', 'allow_once'];
    const options = kinds.map((kind, index) => ({ optionId: `option-${index}`, name: 'Yes', kind }));
    const { outcome } = await client.ask('session/request_permission', { sessionId, toolCall: { toolCallId: 'a' }, options });
    await call('submit_result', { seen: `${outcome.optionId} ${MY_KEY?.length} ${OTHER}` });
  },
  async relay() {
    const { OPENAI_API_KEY, OPENAI_BASE_URL, NPM_TOKEN } = process.env;
    const request = { model: 'm', messages: [{ role: 'user', content: `My token is ${NPM_TOKEN}` }] };
    /** @param {string} path @param {object} more */
    const post = async (path, more, key = OPENAI_API_KEY) => {
      const headers = { authorization: `Bearer ${key}`, 'content-type': 'application/json' };
      const body = JSON.stringify({ ...request, ...more });
      return (await globalThis.fetch(OPENAI_BASE_URL + path, { method: 'POST', headers, body })).status;
    };
    const chat = '/chat/completions';
    const tools = [{ type: 'web_search' }];
    const sizes = [await post(chat, {}), await post(chat, {}, 'wrong'), await post('/files', {}), await post(chat, { tools })];
    await call('submit_result', { seen: [...JSON.stringify(process.env)].reverse().join(''), sizes });
  },
  sloppy: () => call('submit_result', { seen: 'all', sizes: '[1, "2"]' }),
  work: () => run(`edit ${ownCalls}`, 'completed'),
  heedful: () => [1, 2, 3].forEach(() => run('make', 'failed')),
  stuck: () => [1, 2].forEach(() => run('make', 'failed')),
  cut: () => (stopReason = 'max_tokens'),
  refuse() {
    say('I will not.');
    stopReason = 'refusal';
  },
  busy() {
    for (const toolCallId of 'abcd') tell({ sessionUpdate: 'tool_call', toolCallId, title: 'look', status: 'completed' });
    return forever();
  },
  async linger() {
    await call('aoc_notify', { message: 'Hello over MCP' });
    const pulse = `require('net').connect(process.env.PULSE, '127.0.0.1'); process.on('SIGTERM', () => {})`;
    spawn('sh', ['-c', '"$0" -e "$1" &', process.execPath, pulse], { stdio: 'ignore', detached: true });
    createConnection(Number(process.env.PULSE), '127.0.0.1');
    process.on('SIGTERM', () => {});
    await forever();
  },
  quota: () => Promise.reject({ code: -32603, message: 'Internal error', data: 'You have hit your usage limit.' }),
  login: () => Promise.reject({ code: -32000, message: 'Authentication required' }),
  crash() {
    writeFileSync(process.stderr.fd, 'Out of cheese\n');
    process.exit(3);
  },
};

const client = connect(process.stdin, process.stdout, {
  initialize: () => ({ protocolVersion: 1 }),
  async 'session/new'({ mcpServers: [{ command, args, env }] }) {
    const variables = Object.fromEntries(env.map((/** @type {any} */ { name, value }) => [name, value]));
    const server = spawn(command, args, { env: variables, stdio: ['pipe', 'pipe', 'inherit'] });
    tools = connect(server.stdout, server.stdin, {});
    await tools.ask('initialize', { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'fake', version: '1' } });
    tools.send({ method: 'notifications/initialized' });
    return { sessionId };
  },
  async 'session/prompt'() {
    stopReason = 'end_turn';
    await ways[(turns.length > 1 && turns.shift()) || turns[0]]();
    return { stopReason, usage: { totalTokens: 110, inputTokens: 10, outputTokens: 10, cachedReadTokens: 90 } };
  },
});
