static_library('tutti-guard', 'main.c', dependencies: common)
