unit_tests += {'spec/spec': [spec]}
