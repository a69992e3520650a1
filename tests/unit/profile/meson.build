unit_tests += {'profile/stored_forms': [profile]}
unit_tests += {'profile/packed': [profile]}
