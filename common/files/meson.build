inih = dependency('inih')

files_sources = files('armour.c', 'base64.c', 'file.c', 'form.c', 'ini_walk.c', 'key_file.c',
  'lines.c', 'nearest.c', 'quantity.c', 'roster_file.c', 'roster_source.c', 'value.c')

files = declare_dependency(
  link_with: static_library('files', files_sources, dependencies: [wire, inih]),
  dependencies: wire)
