foreach name : ['counts', 'dump', 'event_fields', 'event_queries', 'names', 'nettrace']
  fuzz_targets += {'dotnet' / name: [dotnet]}
endforeach
