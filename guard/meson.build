tutti_guard = executable('tutti-guard', 'main.c', dependencies: common,
  install: true, install_dir: get_option('sbindir'))
