// usage: node bundle.js OUTPUT_DIRECTORY
// Writes console.js, console.css and their depfile. Packages are installed beside them, so that
// a build leaves the sources untouched.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { fileURLToPath } from "node:url";

const here = path.dirname(fileURLToPath(import.meta.url));
const output = path.resolve(process.argv[2]);
const packages = path.join(output, "packages");

function install() {
  const lock = fs.readFileSync(path.join(here, "package-lock.json"), "utf8");
  const stamp = path.join(packages, "installed");
  if (fs.existsSync(stamp) && fs.readFileSync(stamp, "utf8") === lock) return;
  fs.rmSync(packages, { recursive: true, force: true });
  fs.mkdirSync(packages, { recursive: true });
  for (const name of ["package.json", "package-lock.json"])
    fs.copyFileSync(path.join(here, name), path.join(packages, name));
  const options = ["--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
  try {
    execFileSync("npm", ["ci", ...options], { cwd: packages, stdio: ["ignore", "ignore", 2] });
  } catch {
    console.error("error: npm could not install the console's packages");
    console.error("hint: to build without the console, configure with -Dconsole=disabled");
    process.exit(1);
  }
  fs.writeFileSync(stamp, lock);
}

/** Takes packages from the build's own installation, whatever lies beside the sources. */
const installedPackages = {
  name: "installed-packages",
  setup(build) {
    build.onResolve({ filter: /^[@a-z][^:]*$/ }, ({ path: name, kind, resolveDir }) =>
      resolveDir.startsWith(packages) ? null : build.resolve(name, { kind, resolveDir: packages }),
    );
  },
};

install();
const esbuild = createRequire(path.join(packages, "package.json"))("esbuild");
const { metafile } = await esbuild
  .build({
    absWorkingDir: here,
    entryPoints: { console: "./src/main.tsx" },
    outdir: output,
    bundle: true,
    minify: true,
    format: "esm",
    target: ["chrome111", "firefox115", "safari16.4"],
    loader: { ".woff2": "dataurl" },
    plugins: [installedPackages],
    metafile: true,
  })
  .catch(() => process.exit(1)); // esbuild has printed why

const escaped = (name) => name.replace(/[ #]/g, "\\$&").replaceAll("$", "$$$$");
const sources = Object.keys(metafile.inputs)
  .filter((name) => !path.resolve(here, name).startsWith(packages))
  .map((name) => escaped(path.join(here, name)));
const target = escaped(path.relative(".", path.join(output, "console.js")));
fs.writeFileSync(path.join(output, "console.d"), `${target}: ${sources.join(" ")}\n`);
