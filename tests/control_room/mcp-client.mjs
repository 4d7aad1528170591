// The protocol's own client: lists the tools of `aoc mcp`, makes the calls that it is given, and prints all as JSON.

import console from 'node:console';
import { createRequire } from 'node:module';
import process from 'node:process';

const [packages, calls, command, ...args] = process.argv.slice(2);
const require = createRequire(`${packages}/`);
const { Client } = require('@modelcontextprotocol/sdk/client/index.js');
const { StdioClientTransport } = require('@modelcontextprotocol/sdk/client/stdio.js');

const client = new Client({ name: 'story', version: '1' });
await client.connect(new StdioClientTransport({ command, args }));
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const results = [];
for (const [name, input] of JSON.parse(calls)) {
  const { content, isError } = await client.callTool({ name, arguments: input });
  results.push(isError ? content[0].text : JSON.parse(content[0].text));
}
await client.close();
console.log(JSON.stringify({ tools, results }));
