static_library('idle-main', 'crowd.c', 'idle.c', dependencies: client_lan)
