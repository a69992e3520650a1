s3_xml = declare_dependency(sources: files('../../../collector/store/artefacts/s3_xml.c'))
fuzz_targets += {'collector/s3_answer': [base, s3_xml]}
