dpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system',
  required: get_option('dataplane'))
dataplane_bpf = dependency('libbpf', required: get_option('dataplane'))
have_dataplane = dpdk.found() and dataplane_bpf.found()
if not have_dataplane
  subdir_done()
endif

dataplane_sources = files(
  'dpdk/eal.c',
  'dpdk/port.c',
  'dpdk/sleeper.c',
  'dpdk/xdp.c',
  'gateway.c',
  'nat/flows.c',
  'nat/lifetime.c',
  'nat/nat.c',
  'nat/port_pool.c',
  'nat/transport.c',
  'net/ethernet.c',
  'net/interface.c',
  'net/ipv4.c',
  'net/neighbours.c',
  'poller.c',
)
dataplane_libraries = [common, dpdk, dataplane_bpf]

dataplane = declare_dependency(
  link_with: static_library('dataplane', dataplane_sources, dependencies: dataplane_libraries),
  dependencies: dataplane_libraries)

executable('tutti-dataplane', 'main.c', dependencies: dataplane,
  install: true, install_dir: get_option('sbindir'))
