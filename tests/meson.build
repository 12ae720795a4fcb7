cmocka = dependency('cmocka')

subdir('samples')
subdir('unit')
subdir('model')
subdir('fuzz')
subdir('parties')
