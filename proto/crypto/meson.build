crypto = declare_dependency(
  link_with: static_library('crypto', 'hash.c', 'request.c', 'rng.c', 'sign.c', dependencies: base),
  dependencies: base)
