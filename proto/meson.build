subdir('base')
subdir('crypto')
subdir('wire')
subdir('roles')
