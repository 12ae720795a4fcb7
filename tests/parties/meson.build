executable('tutti-idle', 'crowd.c', 'idle.c', dependencies: client_lan,
  install: true, install_dir: get_option('libexecdir') / 'tutti')
