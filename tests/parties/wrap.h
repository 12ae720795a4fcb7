/* For a function that the linker's --wrap diverts. */
#pragma once

/* Declares the library's function as real_NAME, and the one that callers get as wrap_NAME. */
#define WRAP(name) \
    __typeof__(name) real_##name __asm__("__real_" #name); \
    __typeof__(name) wrap_##name __asm__("__wrap_" #name)
