roles_sources = files(
  'host.c',
)

roles = declare_dependency(
  link_with: static_library('roles', roles_sources, dependencies: wire),
  dependencies: wire)
