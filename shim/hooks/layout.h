/* What the assembly stubs and the C code must agree on. */
#pragma once

#define HOOK_SIZE 16
#define HOOK_SHORT_PATH_OFFSET 8
#define BOUND_HOOK_COUNT 8192

/* The symbol versions that each API's library has, newer first. exports.map repeats them. */
#define API_VERSION_COUNT 2
#define DRIVER_VERSIONS "", ""
#define RUNTIME_VERSIONS "libcudart.so.13", "libcudart.so.12"
