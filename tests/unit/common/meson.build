rig = static_library('rig', 'rig.c', dependencies: [common, cmocka])

foreach name : ['admin', 'bad_peers', 'crowds', 'desk', 'docket', 'links', 'loop', 'metrics', 'records']
  test('common_' + name,
    executable('test_' + name, 'test_' + name + '.c',
      link_with: rig, dependencies: [records, cmocka]),
    suite: 'unit', timeout: unit_timeout)
endforeach

test('common_daemons',
  executable('test_daemons', 'test_daemons.c', link_with: rig, dependencies: [common, cmocka]),
  args: [tutti_control, tutti_guard], suite: 'unit', timeout: unit_timeout)

test('common_stored',
  executable('test_stored', 'test_stored.c', link_with: rig,
    dependencies: [records, hidden_store, cmocka]),
  args: meson.project_source_root() / 'tests/cli/version1', suite: 'unit', timeout: unit_timeout)
