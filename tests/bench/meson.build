executable(
  'fill-history',
  'fill_history.c',
  'windows.c',
  migrations,
  objects: collector.extract_objects(
    'store/access.c',
    'store/artefacts.c',
    'store/artefacts/bucket.c',
    'store/artefacts/directory.c',
    'store/artefacts/s3.c',
    'store/artefacts/s3_settings.c',
    'store/artefacts/s3_xml.c',
    'store/authority.c',
    'store/captures.c',
    'store/db.c',
    'store/dictionary.c',
    'store/dsn.c',
    'store/fleet.c',
    'store/ingest_queue.c',
    'store/ledger.c',
    'store/migrations.c',
    'store/store.c',
  ),
  dependencies: [wire, spec, formats, dependency('gnutls'), dependency('libpq')],
  build_by_default: false,
)

executable('images', 'images.c', dependencies: agent, build_by_default: false)

foreach name : ['alarms', 'verdicts']
  executable(
    name,
    name + '.c',
    '../unit/views/simulation.c',
    dependencies: views,
    build_by_default: get_option('tests'),
  )
endforeach

executable('gaps', 'gaps.c')

executable(
  'simulator',
  'simulated_agent.c',
  'simulator.c',
  'windows.c',
  dependencies: [agent, formats],
  build_by_default: get_option('tests'),
)
