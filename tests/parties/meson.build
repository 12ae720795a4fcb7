executable('tutti-idle', 'crowd.c', 'idle.c', 'mailbox.c', dependencies: client_lan,
  install: true, install_dir: get_option('libexecdir') / 'tutti')
