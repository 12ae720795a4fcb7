onion_mesh = declare_dependency(
  link_with: static_library('onion-mesh', 'mesh.c', 'trip.c',
    dependencies: [onion_node, onion_source, samples]),
  dependencies: [onion_node, onion_source, samples])

onion_sim = executable('onion-sim', 'scenarios.c', dependencies: [onion_mesh, cmocka],
  link_args: '-Wl,--wrap=mem_new_secret')
# The first seed and how many: under the sanitizers, in every run, and in a full run.
foreach suite, seeds : {'unit': ['0', '1'], 'sim': ['1', '7'], 'sim-full': ['8', '56']}
  test(suite + '_onion', onion_sim, suite: suite, args: seeds, timeout: 3600)
endforeach
