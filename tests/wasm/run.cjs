// Runs checks.rs twice. `node run.cjs web BINDINGS` does so as a browser would, and
// `node run.cjs wasi MODULE` on WASI.

const assert = require("node:assert");
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");

const [host, file, once] = process.argv.slice(2);

if (!once) {
  // Node 20 crashes if it collects garbage during one of its fast calls to WASI.
  const command = ["--no-warnings", "--no-turbo-fast-api-calls", __filename, host, file, "once"];
  const run = () => execFileSync(process.execPath, command, { encoding: "utf8", timeout: 120_000 });
  const [first, second] = [run(), run()];
  process.stdout.write(first);
  assert.match(first, /^ok a_future_times_out$/m);
  for (const line of [/^store order .*/m, /^cache order .*/m]) {
    assert.notEqual(first.match(line)[0], second.match(line)[0], "hashing is keyed at random");
  }
} else if (host === "web") {
  require(path.resolve(file));
} else {
  const wasi = new (require("node:wasi").WASI)({ version: "preview1" });
  const compiled = new WebAssembly.Module(fs.readFileSync(file));
  process.exitCode = wasi.start(new WebAssembly.Instance(compiled, wasi.getImportObject()));
}
