#pragma once

#include <stdbool.h>

/* Starts a detached thread that takes none of the program's signals. */
bool own_thread_start(void *(*run)(void *));
