foreach name : [
  'detect', 'folded', 'perf_script', 'perfview_json', 'perfview_xml', 'pprof', 'speedscope',
]
  fuzz_targets += {'formats' / name: [formats]}
endforeach
