unit_tests += {'dotnet/writer': [dotnet]}
