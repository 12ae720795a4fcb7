secret_wraps = ['-Wl,--wrap=mem_new_secret', '-Wl,--wrap=mem_free_secret']
live = declare_dependency(sources: 'live.c', dependencies: sim, link_args: secret_wraps)
# The leak checker cannot follow pointers through libsodium's pages.
plain_memory = declare_dependency(sources: '../parties/plain_memory.c', link_args: secret_wraps)
own_grants = declare_dependency(
  link_args: ['-Wl,--wrap=outbox_fill', '-Wl,--wrap=outbox_backlog'])

# For each fuzz_NAME.c, what it needs beyond proto/ and the config and file readers.
fuzzers = {
  'address': [],
  'admin_request': [common],
  'armour': [],
  'backup': [],
  'board_links': [board_site],
  'board_parts': [board],
  'chain': [],
  'circle_links': [circle_net],
  'circle_terms': [circle],
  'client_frames': [live],
  'client_packets': [client_rig],
  'config': [],
  'descriptor': [],
  'desk': [common],
  'directory': [],
  'directory_source': [],
  'dns_query': [declare_dependency(sources: client_zones_source)],
  'evidence': [],
  'fairq': [],
  'framing': [],
  'group_file': [],
  'links': [live, declare_dependency(sources: '../sim/attacks/attack.c')],
  'node': [node_rig],
  'onion_packets': [],
  'parcel': [],
  'post': [],
  'onion_source': [onion_mesh],
  'relay_frames': [live, own_grants],
  'roster': [],
  'roster_source': [],
  'rules': [],
  'service_letters': [services_town, plain_memory],
  'service_names': [client_services],
  'service_segments': [client_services, client_rig],
  'service_store': [hidden_store],
  'session': [],
  'sheet': [sheet],
  'socks': [socks_parsers],
  'standing': [],
  'transcript': [],
  'tree_descriptor': [grove],
  'tree_links': [grove],
  'tree_message': [tree],
  'tree_parts': [tree],
}
if have_dataplane
  fuzzers += {'lan': dataplane_rig, 'nat': nat_rig, 'wan': dataplane_rig}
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
