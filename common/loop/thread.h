/* Threads that leave signals to the main one. A handler that ran on a thread of low priority would
 * delay the stop that it announces. */
#pragma once

#include <pthread.h>

#include "proto/base/error.h"

bool thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument,
                  struct error *err) MUST_CHECK;
