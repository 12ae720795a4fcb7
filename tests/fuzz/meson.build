# For each fuzz_NAME.c, what it needs beyond proto/ and the config and file readers.
fuzzers = {
  'address': [],
  'admin_request': [common],
  'armour': [],
  'client_packets': [client_rig],
  'config': [],
  'framing': [],
  'roster': [],
  'roster_source': [],
  'transcript': [],
}
if have_dataplane
  fuzzers += {'lan': dataplane_rig, 'slot_packet': dataplane_rig, 'wan': dataplane_rig}
endif

fuzz_support = static_library('fuzz', 'fuzz.c', dependencies: samples, build_by_default: false)

foreach name, needs : fuzzers
  target = 'fuzz_' + name
  if get_option('fuzz')
    executable(target, target + '.c', link_whole: fuzz_support, dependencies: [samples, needs],
      link_args: '-fsanitize=fuzzer')
  else
    # So that the linters, which read this build's commands, cover it.
    static_library(target, target + '.c', dependencies: [samples, needs], build_by_default: false)
  endif
endforeach
