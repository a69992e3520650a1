fuzz_targets += {'base/typed_text': [wire, views]}
