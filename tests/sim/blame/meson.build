blame_sources = files('cheat.c', 'course.c', 'framing.c', 'probe.c', 'summonses.c', 'table.c',
  'vigil.c')

# As sim_seeds.
blame_seeds = {'framing': [4, 60, 2000]}
foreach name : ['ask-again', 'share-again', 'split-damage', 'partial-ballots', 'chosen-point',
                'foreign-bit', 'unsent-round', 'unnamed-bit', 'partial-reveals', 'pad-opening',
                'expected-tags', 'outlived-epoch', 'leaver-answers', 'odd-ballot', 'padded-ballot',
                'fleeting-complaint', 'one-signature', 'two-signatures', 'no-verdict', 'thrown-out']
  blame_seeds += {name: [1, 2, 8]}
endforeach
foreach name : ['own-slot', 'missing-answer', 'erased-keys', 'suspensions', 'dragged-case',
                'silent-majority', 'delayed-polls']
  blame_seeds += {name: [0, 1, 4]}
endforeach
