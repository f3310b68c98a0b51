/* Reading and writing whole files, without malloc or stdio. Each failure sets errno. */
#pragma once

#include "base/common.h"

#include <sys/types.h>

/* Reads until the buffer is full or the file ends. Returns the count of bytes, or -1. */
ssize_t read_up_to(int file, char *buffer, size_t size);
/* The same for size - 1 bytes, which it terminates. Does not wait for a pipe to get a writer. */
ssize_t read_small_file(const char *path, char *buffer, size_t size);

enum { FULL_PIPE_PATIENCE_MS = 5000 };
/* False if the stream is still full after that time, however many signals came. */
bool wait_for_room(int file, int patience_ms);

/* Writes everything. Never raises SIGPIPE, SIGXFSZ or SIGTTOU. */
bool write_quietly(int file, const char *data, size_t length);

struct writing {
    bool waits_for_reader; /* if the path is a pipe */
    /* If set, it moves the finished file into place instead of rename(). */
    bool (*move)(const char *temporary, void *context);
    void *context;
};

/* Replaces the file whole, keeping its permissions, or leaves it as it was. A stream is added to.
 */
bool write_file(const char *path, const char *data, size_t length, struct writing how);
