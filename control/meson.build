records_libraries = [common, dependency('sqlite3')]

control_records = declare_dependency(
  link_with: static_library('records', 'database.c', 'records.c', dependencies: records_libraries),
  dependencies: records_libraries)

tutti_control = executable('tutti-control', 'commands.c', 'main.c', dependencies: control_records,
  install: true, install_dir: get_option('sbindir'))
