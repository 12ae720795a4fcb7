executable('shuffle_driver', 'shuffle_driver.c', dependencies: crypto)
executable('shuffle_cost', 'shuffle_cost.c', dependencies: crypto)
