# Only the console needs Node.js. Without it, the collector serves a page that says so.
node = find_program('node', required: get_option('console'))
npm = find_program('npm', required: get_option('console'))

console_args = []
console_sources = [embed.process('console.html', 'icon.svg')]
if node.found() and npm.found()
  console_bundle = custom_target(
    'console-bundle',
    input: ['bundle.js', 'package-lock.json', 'tsconfig.json'],
    output: ['console.js', 'console.css'],
    depfile: 'console.d',
    command: [node, '@INPUT0@', '@OUTDIR@'],
  )
  console_sources += embed.process(console_bundle)
  console_args += '-DHAVE_CONSOLE'
else
  message('The collector will have no web console: that needs node and npm')
endif

console = declare_dependency(sources: console_sources, compile_args: console_args)
