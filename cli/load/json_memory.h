/* jansson's memory. A tree is dropped as soon as it is read, so one that fits is laid out in a
 * buffer that the next uses again: malloc and free took a fifth of a long merge. */
#pragma once

#include <jansson.h>

/* A thread has one tree at a time. Drop it even if it is NULL. */
json_t *tree_parse(const char *source, size_t length, json_error_t *error);
void tree_drop(json_t *root);

/* Frees the calling thread's buffer. */
void tree_forget_thread(void);
