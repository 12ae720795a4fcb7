cmocka = dependency('cmocka')

subdir('samples')
subdir('sim')
subdir('unit')
subdir('model')
subdir('fuzz')
subdir('parties')
