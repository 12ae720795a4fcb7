foreach name : ['consent', 'fairq', 'frames', 'keys', 'onion_packets',
                'outbox', 'standing', 'supply', 'tempo']
  test('proto_' + name,
    executable('test_' + name, 'test_@0@.c'.format(name), dependencies: [samples, crypto_unit]),
    suite: 'unit', timeout: unit_timeout)
endforeach

# It moves hundreds of megabytes, which is slow under the sanitizers.
test('proto_sharing',
  executable('test_sharing', 'test_sharing.c', dependencies: [samples, crypto_unit]),
  suite: 'sim', timeout: unit_timeout)

if have_valgrind
  test('proto_onion_constant_time', valgrind,
    args: ['--quiet', '--error-exitcode=1',
      executable('test_onion_constant_time', 'test_onion_constant_time.c',
        dependencies: [samples, crypto_unit], link_args: '-Wl,--wrap=crypto_scalarmult')],
    suite: 'constant-time', timeout: unit_timeout)
endif
