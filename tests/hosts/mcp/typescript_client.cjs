// The TypeScript SDK's client, for tests in Python. The arguments are the server's command.
// Each line of input is `[method, ...arguments]`, and each line of output its result.
const { createInterface } = require("node:readline");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { ToolListChangedNotificationSchema } = require("@modelcontextprotocol/sdk/types.js");

async function main() {
  const [command, ...args] = process.argv.slice(2);
  const client = new Client({ name: "test", version: "1" });
  let changes = 0;
  client.setNotificationHandler(ToolListChangedNotificationSchema, () => void changes++);
  client.toolListChanges = () => changes;
  await client.connect(new StdioClientTransport({ command, args, env: process.env }));
  for await (const line of createInterface({ input: process.stdin })) {
    const [method, ...given] = JSON.parse(line);
    try {
      console.log(JSON.stringify(await client[method](...given)));
    } catch (error) {
      console.log(JSON.stringify({ thrown: error.message }));
    }
  }
  await client.close();
}

main();
