unit_tests += {'dotnet/writer': [dotnet]}
foreach name : ['address_map', 'attribution', 'event_fields', 'event_stories', 'names', 'nettrace']
  unit_tests += {'dotnet' / name: [dotnet]}
endforeach
unit_tests += {'dotnet/universal': [dotnet]}
unit_tests += {'dotnet/event_ring': [dotnet]}
unit_tests += {'dotnet/code_sites': [dotnet]}
