# The rig stands in for the roles' endpoint.
client_rig_source = files('rig.c')

foreach name, extra : {
  'translation': [['fixture.c'], []],
  'flows': [['fixture.c'], []],
  'programs': [[], [client_system]],
  'kernel': [[client_pump_source], [client_system]],
}
  test('client_' + name,
    executable('test_' + name, 'test_' + name + '.c', client_rig_source, extra[0],
      dependencies: [client_packet, cmocka, extra[1]]),
    suite: 'unit', timeout: unit_timeout)
endforeach
