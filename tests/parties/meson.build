executable('tutti-idle', 'crowd.c', 'idle.c', 'mailbox.c', 'shared_checks.c',
  dependencies: client_lan,
  link_args: '-Wl,--wrap=identity_key_valid,--wrap=sign_verify,--wrap=knowledge_verify',
  install: true, install_dir: get_option('libexecdir') / 'tutti')
