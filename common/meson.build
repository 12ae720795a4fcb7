subdir('files')
subdir('config')

libevent = dependency('libevent_core', version: '>= 2.1')
libevent_http = dependency('libevent_extra')
libevent_openssl = dependency('libevent_openssl')
openssl = dependency('openssl', version: '>= 3.0')
jansson = dependency('jansson')

common_sources = files(
  'admin/admin.c',
  'admin/report.c',
  'admin/request.c',
  'clock.c',
  'daemon.c',
  'daemon_reload.c',
  'daemon_roster.c',
  'groups/call.c',
  'groups/desk.c',
  'groups/inbox.c',
  'link/accept.c',
  'link/connection.c',
  'link/dial.c',
  'link/driver.c',
  'link/tls.c',
  'log.c',
  'loop/crew.c',
  'loop/listener.c',
  'loop/loop.c',
  'loop/socket.c',
  'loop/thread.c',
  'loop/worker.c',
  'metrics/exposition.c',
  'metrics/metrics.c',
  'metrics/server.c',
  'privilege.c',
  'process.c',
  'random.c',
)
common_libraries = [roles, config, libevent, libevent_http, libevent_openssl, openssl, jansson, threads]

common = declare_dependency(
  link_with: static_library('common', common_sources, dependencies: common_libraries),
  dependencies: common_libraries)

libmnl = dependency('libmnl')
netlink = declare_dependency(
  link_with: static_library('netlink', 'netlink/netlink.c', dependencies: [common, libmnl]),
  dependencies: libmnl)

subdir('records')
subdir('groups/board')
