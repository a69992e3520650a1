unit_tests += {'profile/stored_forms': [profile]}
