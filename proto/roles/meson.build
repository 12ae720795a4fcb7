roles_sources = files(
  'epoch/chain.c',
  'epoch/descriptor.c',
  'epoch/keys.c',
  'epoch/memo.c',
  'epoch/session.c',
  'epoch/transcript.c',
  'host.c',
  'message.c',
)

roles = declare_dependency(
  link_with: static_library('roles', roles_sources, dependencies: wire),
  dependencies: wire)
