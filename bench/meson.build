if have_dataplane
  executable('bench-combine', 'combine.c', 'combine_traffic.c', 'combine_world.c',
    dataplane_packets, dependencies: ring_port)
endif
