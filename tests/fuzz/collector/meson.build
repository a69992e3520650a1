s3_xml = declare_dependency(sources: files('../../../collector/store/artefacts/s3_xml.c'))
fuzz_targets += {'collector/s3_answer': [base, s3_xml]}

definitions = declare_dependency(
  sources: files('../../../cli/yaml_json.c', '../../../collector/api/definition.c'),
  dependencies: dependency('yaml-0.1'),
)
fuzz_targets += {'collector/configuration': [base, definitions]}

http_sources = []
foreach name : ['admission', 'browser', 'download', 'route', 'server']
  http_sources += files('../../../collector/api' / name + '.c')
endforeach
http_server = declare_dependency(sources: http_sources, dependencies: dependency('libmicrohttpd'))
fuzz_targets += {'collector/http': [wire, profile, spec, http_server]}
