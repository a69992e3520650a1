foreach name : ['names', 'nettrace']
  fuzz_targets += {'dotnet' / name: [dotnet]}
endforeach
