protoc = find_program('protoc-c')

proto_sources = []
proto_headers = []
foreach name : ['control', 'profile']
  generated = custom_target(
    name + '.pb-c',
    input: name + '.proto',
    output: [name + '.pb-c.c', name + '.pb-c.h'],
    command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
  )
  proto_sources += generated
  proto_headers += generated[1]
endforeach

proto = declare_dependency(
  link_with: static_library('proto', proto_sources, dependencies: protobuf),
  sources: proto_headers,
  dependencies: protobuf,
)
