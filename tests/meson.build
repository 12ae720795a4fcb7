cmocka = dependency('cmocka')

subdir('unit')
subdir('model')
