// usage: node totals.cjs RELEASE-DIRECTORY FILE
// Opens FILE with speedscope's own importer, and prints each name's exclusive weight as JSON.
const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const [release, file] = process.argv.slice(2);

// The package ships only the whole web app. It is run here without a page, up to where it would
// draw one, and hands out the function that its "browse" button calls.
function loadImporter() {
  const name = fs.readdirSync(release).find((entry) => /^speedscope-.*\.js$/.test(entry));
  const bundle = fs.readFileSync(path.join(release, name), "utf8");
  const importer = bundle.match(
    /async function ([\w$]+)\([^)]*\)\{return\(await [\w$]+\)\.importProfileGroupFromText/,
  )[1];
  const withoutPage = bundle.slice(0, bundle.lastIndexOf("console.log(`speedscope v"));
  const anything = new Proxy(function () {}, {
    get: (_, key) => (key === Symbol.toPrimitive ? () => "" : anything),
    apply: () => anything,
  });
  const window = { location: { hash: "", protocol: "file:" }, addEventListener() {} };
  const globals = { document: anything, navigator: anything, matchMedia: anything };
  const quiet = { log() {}, warn: console.error, error: console.error };
  return vm.runInNewContext(`${withoutPage}return ${importer}})()`, {
    ...globals,
    window: { ...window, ...globals },
    console: quiet,
    self: window,
    TextDecoder,
    TextEncoder,
  });
}

async function main() {
  const group = await loadImporter()(path.basename(file), fs.readFileSync(file, "utf8"));
  const exclusive = Object.create(null);
  for (const profile of group.profiles) {
    profile.forEachFrame((frame) => {
      exclusive[frame.name] = (exclusive[frame.name] ?? 0) + frame.getSelfWeight();
    });
  }
  console.log(JSON.stringify(exclusive));
}

main();
