s3_xml = declare_dependency(sources: files('../../../collector/store/artefacts/s3_xml.c'))
fuzz_targets += {'collector/s3_answer': [base, s3_xml]}

definitions = declare_dependency(
  sources: files('../../../cli/yaml_json.c', '../../../collector/api/definition.c'),
  dependencies: dependency('yaml-0.1'),
)
fuzz_targets += {'collector/configuration': [base, definitions]}
