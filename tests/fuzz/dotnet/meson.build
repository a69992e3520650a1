foreach name : ['dump', 'names', 'nettrace']
  fuzz_targets += {'dotnet' / name: [dotnet]}
endforeach
