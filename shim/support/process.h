/* Facts about this process that must be taken early, and its place in a larger run. */
#pragma once

#include "base/environment.h"
#include "base/files.h"
#include "base/text.h"

struct process {
    bool forked_from_cuda; /* an ancestor with the same memory had used CUDA */
    pid_t pid;             /* differs from getpid() after vfork or a raw clone */
    int64_t start_ns;
    char directory[4096]; /* relative paths mean this, wherever the program goes */
};
extern struct process process;

void process_start(void);

/* In a forked child: zeroes all PER_PROCESS state. */
void process_forget(bool parent_used_cuda);

/* Names the run: the same in all descendants of the first process that had the shim. */
struct figure process_run_id(void);

/* Whether the word at that address is mapped and readable. May change errno. */
bool process_can_read(uintptr_t address);
