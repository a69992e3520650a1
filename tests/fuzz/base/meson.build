fuzz_targets += {'base/typed_text': [wire, views]}
fuzz_targets += {'base/selector': [base]}
